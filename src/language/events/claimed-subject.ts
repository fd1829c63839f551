/** What a refused delivery says that it is about. Anybody can send one, so only names of a strict form are taken from it. */

import { kindOf } from "../../trackers/registry.ts";
import type { ClaimedSubject } from "../event.ts";
import { parseJson } from "./parse-json.ts";
import { FORGES, jsonBytes } from "./sources.ts";

/** A pull request with the longest text that a forge allows fits. */
const MAX_BYTES = 512 * 1024;
/** So that a flood of bad deliveries cannot keep the receiver busy with parsing them. */
const BYTES_PER_SECOND = 2 * 1024 * 1024;
const MAX_NAME = 500;
const PAGE = /^https?:\/\/[\w.:[\]~/%-]{1,700}$/;

export function createSubjectReader(): (route: string, body: Buffer) => ClaimedSubject {
  let [second, spent] = [0, 0];
  return (route, body) => {
    const now = Math.floor(performance.now() / 1000);
    if (now !== second) [second, spent] = [now, 0];
    if (body.length === 0 || body.length > MAX_BYTES || spent > BYTES_PER_SECOND) return {};
    spent += body.length;
    return subjectIn(route, body);
  };
}

function subjectIn(route: string, body: Buffer): ClaimedSubject {
  const forge = FORGES.get(route);
  const parsed = forge && parseJson(jsonBytes(body));
  if (!parsed || "reason" in parsed) return {};
  const { repo, number, page } = forge.subjectOf(parsed.value);
  if (typeof repo !== "string" || repo.length > MAX_NAME || !kindOf(forge.source)?.isRepository(repo)) return {};
  if (typeof number !== "number" || !Number.isSafeInteger(number) || number < 1) return { repo };
  return { repo, number, ...(typeof page === "string" && PAGE.test(page) && { page }) };
}
