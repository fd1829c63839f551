/** Builds API paths in which users' text cannot become anything but the component that it stands for. */
import { isRepository } from "../../language/planning/setting.ts";
import { TrackerError } from "../sink.ts";

export type Query = Record<string, string | number | null | undefined>;

/** One path component. URL parsers resolve `.` and `..` even when they are percent-encoded, so those are refused. */
export function component(text: string): string {
  if (/^\.{0,2}$|\p{Surrogate}/u.test(text)) {
    throw new TrackerError("permanent", `${JSON.stringify(text)} cannot be a name or a part of a path. Correct it.`);
  }
  return encodeURIComponent(text);
}

export function repoPath(repo: string): string {
  if (!isRepository(repo)) {
    throw new TrackerError("permanent", `${JSON.stringify(repo)} is not a repository. Write it as owner/name.`);
  }
  return `/repos/${repo.split("/").map(component).join("/")}`;
}

export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  return given.length === 0
    ? path
    : `${path}?${new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]))}`;
}
