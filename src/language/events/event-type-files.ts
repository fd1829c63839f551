/** Reads a set of event-type files, which may include the shared files among them. */
import { suggestion } from "../../common/nearest.ts";
import type { MarkdownDocument } from "../files/document.ts";
import { type EventTypeFile, openFile, readEventType, readShared, type Shared } from "./event-type-file.ts";

/** Each shared file that includes another is one level. */
const MAX_DEPTH = 20;

/** Plain JSON, so that the build can store it. */
export interface EventTypeFiles {
  /** In the order given. A shared file has no type, and is here for its problems. */
  files: (EventTypeFile & { file: string })[];
  /** By name. Null for one that has an error. */
  shared: [string, Shared | null][];
}

/** A file without `bytes` is read from the disk. `builtIn` are the shared files that all may include. */
export function readEventTypeFiles(
  given: { file: string; bytes?: Uint8Array }[],
  builtIn: EventTypeFiles["shared"] = [],
): EventTypeFiles {
  const documents = given.map(({ file, bytes }) => ({ file, ...openFile(file, bytes) }));
  const read = new Map(builtIn);
  const unread = new Map<string, (typeof documents)[number]>();
  const including: string[] = [];

  function findShared(name: string): Shared | string {
    if (including.includes(name)) return `${name} would include itself`;
    if (including.length >= MAX_DEPTH) return `shared files include each other more than ${MAX_DEPTH} levels deep`;
    const document = unread.get(name);
    if (document && !read.has(name)) {
      including.push(name);
      read.set(name, readShared(document, findShared));
      including.pop();
    }
    if (read.has(name)) return read.get(name) ?? `the shared file ${name} has an error`;
    return `there is no file with "shared: ${name}"${suggestion(name, [...read.keys(), ...unread.keys()])}`;
  }

  for (const document of documents) {
    const name = sharedName(document);
    if (name === null) continue;
    const where = read.has(name) ? "built in" : unread.has(name) && `already in ${unread.get(name)?.file}`;
    if (where) document.frontmatter?.report(["shared"], `${name} is ${where}; give this shared file another name`);
    else unread.set(name, document);
  }
  for (const name of unread.keys()) findShared(name);
  for (const { frontmatter } of documents) {
    frontmatter?.expect(["include"], { names: () => [...read.keys()].map((name) => ({ name })) });
  }

  const files = documents.map(({ file, ...document }) =>
    sharedName(document) === null
      ? { file, ...readEventType(document, findShared) }
      : { file, eventType: null, heading: null, problems: document.problems },
  );
  return { files, shared: [...read] };
}

function sharedName({ frontmatter }: MarkdownDocument): string | null {
  const { shared, type } = Object(frontmatter?.value);
  return shared === undefined || type !== undefined ? null : String(shared);
}
