/** Builds API paths in which users' text cannot become anything but the component that it stands for. */

import { isOwnerAndName } from "../names.ts";
import { refusal } from "../refusals.ts";

export type Query = Record<string, string | number | null | undefined>;

/** One path component. URL parsers resolve `.` and `..` even when they are percent-encoded, so those are refused. */
export function component(text: string): string {
  if (/^\.{0,2}$|\p{Surrogate}/u.test(text)) {
    throw refusal(`${JSON.stringify(text)} cannot be a name or a part of a path. Correct it.`);
  }
  return encodeURIComponent(text);
}

export function repoPath(repo: string): string {
  if (!isOwnerAndName(repo)) throw refusal(`${JSON.stringify(repo)} is not a repository. Write it as owner/name.`);
  return `/repos/${repo.split("/").map(component).join("/")}`;
}

export function withQuery(path: string, query: Query = {}): string {
  const given = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value != null) given.append(name, String(value));
  return given.size === 0 ? path : `${path}?${given}`;
}
