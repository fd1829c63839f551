/** Stands in for a step's TrackerWriter: it reads as that does, and notes down each write instead of making it. */

import { fieldsOf, givenFields } from "../../actions/shared/issues.ts";
import { codePointOf, INVISIBLE } from "../../common/invisible.ts";
import type { JsonObject } from "../../common/json.ts";
import { pick } from "../../common/pick.ts";
import { BREAK } from "../../language/templates/inert.ts";
import type { Queries } from "../../store/database.ts";
import type { FoundIssue } from "../../store/generated/client.ts";
import type { Forge } from "../../trackers/forge.ts";
import { fit, fitsWhole, fittedPatch } from "../../trackers/ledger/fit.ts";
import { withoutMarkers } from "../../trackers/ledger/marker.ts";
import type { MadeIssue, TrackerWriter } from "../../trackers/ledger/writer.ts";
import {
  blankIssue,
  type Call,
  type Comment,
  type Issue,
  type IssueDraft,
  type IssuePatch,
  type IssueRef,
  type IssueSink,
} from "../../trackers/sink.ts";
import type { TrackerReader } from "./reader.ts";

export interface NamedIssue {
  repo: string;
  number: number;
  url: string;
  title: string;
}

export interface PlannedWrite {
  kind: "open" | "comment" | "edit" | "close" | "reopen";
  repo: string;
  /** Null for the issue that is opened. */
  number: number | null;
  /** What is set. Of a body that is changed, the lines that go and come: `removed_from_body` and `added_to_body`. */
  fields: JsonObject;
}

type Replaced = Pick<
  TrackerWriter,
  "warnings" | "call" | "getIssue" | "forgotten" | "fits" | "createIssue" | "comment" | "update"
>;

const OUR_BREAK = " (which activity-core also adds, so that copied text notifies nobody)";

export class WriteRecorder implements Replaced {
  readonly writes: PlannedWrite[] = [];
  readonly warnings: string[] = [];
  readonly forge: Pick<Forge, "getRepository"> | undefined;
  /** The last that the step has read. */
  issueRead: NamedIssue | null = null;

  constructor(
    private readonly parts: { db: Queries; trackers: TrackerReader },
    private readonly sink: IssueSink,
  ) {
    const { forges, once } = parts.trackers;
    const forge = forges.get(sink.name);
    this.forge = forge && {
      getRepository: (repo) => once(`${sink.name} ${repo}`, (call) => forge.getRepository(repo, call)),
    };
  }

  call<Result>(request: (sink: IssueSink, call: Call) => Promise<Result>): Promise<Result> {
    return this.parts.trackers.inTime((call) => request(this.sink, call));
  }

  async getIssue(ref: IssueRef): Promise<Issue | null> {
    const subject = `${this.sink.name} ${ref.repo} ${ref.number} ${ref.is_pull_request}`;
    const issue = await this.parts.trackers.once(subject, (call) => this.sink.getIssue(ref, call));
    this.issueRead = issue && pick(issue, "repo", "number", "url", "title");
    return issue;
  }

  /** What earlier searches have found. Only a worker searches. */
  forgotten(repo: string, idsFor: (formerNames: string[]) => string[]): Promise<FoundIssue[]> {
    const where = { tracker: this.sink.name, repo: repo.toLowerCase(), marker: { in: idsFor([]) } };
    return this.parts.db.foundIssue.findMany({ where, orderBy: { number: "asc" } });
  }

  fits(body: string): boolean {
    return fitsWhole(this.sink, body);
  }

  async createIssue(repo: string, draft: IssueDraft): Promise<MadeIssue> {
    const fields = { ...draft, title: this.fitted("title", draft.title), body: this.fitted("body", draft.body) };
    const given = givenFields(fields).filter((name) => fields[name as keyof IssueDraft]?.length);
    this.note({ kind: "open", repo, number: null, fields: fieldsOf(fields, given) });
    return { ...blankIssue({ repo, number: 0 }), warnings: [] };
  }

  async comment({ repo, number }: IssueRef, text: string): Promise<Comment> {
    this.note({ kind: "comment", repo, number, fields: { body: this.fitted("body", text) } });
    return { id: 0, url: "" };
  }

  async update(issue: Issue, wanted: IssuePatch): Promise<Issue> {
    const patch = fittedPatch(this.sink, issue, wanted, this.warnings);
    const set = fieldsOf(patch, givenFields(patch));
    const { body, state, ...rest } = set;
    const fields = { ...rest, ...(body !== undefined && changeOfBody(issue.body, body)) };
    const kind = state === undefined || state === issue.state ? "edit" : state === "open" ? "reopen" : "close";
    this.note({ kind, repo: issue.repo, number: issue.number, fields });
    return { ...issue, ...set };
  }

  private fitted(field: "title" | "body", text: string): string {
    return fit(this.sink, field, text, this.warnings);
  }

  private note(write: PlannedWrite): void {
    this.writes.push(write);
    for (const [name, value] of Object.entries(write.fields)) {
      const found = new Set([value].flat().join(" ").match(INVISIBLE));
      if (found.size > 0) this.warnings.push(`There are invisible characters in ${name}: ${listOf([...found])}.`);
    }
  }
}

function listOf(characters: string[]): string {
  const named = characters.slice(0, 5).map((one) => codePointOf(one) + (one === BREAK ? OUR_BREAK : ""));
  return named.join(", ") + (characters.length > named.length ? " and others" : "");
}

/** The lines from the first that differs to the last. */
function changeOfBody(before: string, after: string): JsonObject {
  const linesOf = (body: string): string[] => withoutMarkers(body).split(/\r?\n/);
  const [old, next] = [linesOf(before), linesOf(after)];
  const shorter = Math.min(old.length, next.length);
  let [start, end] = [0, 0];
  while (start < shorter && old[start] === next[start]) start++;
  while (start + end < shorter && old.at(-1 - end) === next.at(-1 - end)) end++;
  const [removed, added] = [old, next].map((lines) =>
    lines
      .slice(start, lines.length - end)
      .join("\n")
      .replace(/^\n+|\n+$/g, ""),
  );
  return { ...(removed && { removed_from_body: removed }), ...(added && { added_to_body: added }) };
}
