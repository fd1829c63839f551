/** All event types: the built-in ones, then the operator's. */
import { basename, join } from "node:path";
import { type EventType, OWN_PUBLISHER } from "../event.ts";
import { listMarkdown } from "../files/folder.ts";
import { distinctFolders, foldersOf } from "../files/paths.ts";
import { readBytes } from "../files/text.ts";
import { canonicalJson } from "../json.ts";
import { ParseError, type Problem } from "../problem.ts";
import { type EventTypeFile, readEventTypeFile } from "./event-type-file.ts";
import { BUILT_IN_FOLDER, precompiled } from "./precompiled.ts";

export interface EventTypeReading {
  eventTypes: EventType[];
  problems: Problem[];
  /** Types whose file has an error, and which should keep their last good version. */
  broken: string[];
  /** Folders that could not be read in full. */
  unreadable: string[];
}

export function eventTypeFolders(settings: { root: string; EVENT_TYPE_DIRS: readonly string[] }): string[] {
  return foldersOf(settings.root, "event-types", settings.EVENT_TYPE_DIRS);
}

export function readEventTypes(folders: readonly string[]): EventTypeReading {
  const problems: Problem[] = [];
  const unreadable: string[] = [];
  const broken = new Set<string>();
  const found = new Map<string, Known>();

  // In a checkout, `./event-types` is the built-in folder.
  for (const folder of distinctFolders([BUILT_IN_FOLDER, ...folders])) {
    const listing = listMarkdown(folder);
    problems.push(...listing.problems);
    if (listing.state !== "read") unreadable.push(folder);
    if (listing.state === "missing") problems.push(error(folder, 1, "this folder of event types does not exist"));

    for (const file of listing.files.map((name) => join(folder, name))) {
      const { eventType, heading, problems: own } = readFile(file);
      const known = eventType && { eventType, file, builtIn: folder === BUILT_IN_FOLDER };
      const clash = known && heading && findClash(known, heading, found);
      problems.push(...own, ...(clash ? [clash] : []));
      // A file is usually named for its type, which helps when the type itself is the mistake.
      if (!known || clash) broken.add(heading?.type ?? "").add(basename(file).replace(/\.\w+$/, ""));
      else if (!found.has(known.eventType.type)) found.set(known.eventType.type, known);
    }
  }
  return {
    eventTypes: [...found.values()].map(({ eventType }) => eventType),
    problems,
    broken: [...broken].filter((type) => type !== "" && !found.has(type)),
    unreadable,
  };
}

interface Known {
  eventType: EventType;
  file: string;
  builtIn: boolean;
}

function readFile(file: string): EventTypeFile {
  try {
    const bytes = readBytes(file);
    return precompiled(bytes) ?? readEventTypeFile(file, bytes);
  } catch (cause) {
    if (!(cause instanceof ParseError)) throw cause;
    return { eventType: null, heading: null, problems: [cause.toProblem()] };
  }
}

function findClash(
  { eventType, file, builtIn }: Known,
  { typeLine, publisherLine }: NonNullable<EventTypeFile["heading"]>,
  found: Map<string, Known>,
): Problem | null {
  const { type, publisher } = eventType;
  const earlier = found.get(type);
  if (earlier) {
    if (canonicalJson(earlier.eventType) === canonicalJson(eventType)) return null;
    const where = earlier.builtIn ? "built in, and cannot be replaced" : `already defined in ${earlier.file}`;
    return error(file, typeLine, `${type} is ${where}; give this type another name`);
  }
  if (builtIn) return null;
  if (publisher.toLowerCase().split("/")[0] === OWN_PUBLISHER) {
    return error(file, publisherLine, `the publisher ${OWN_PUBLISHER} is the product itself; name your own`);
  }
  // Otherwise another secret, or the API, could pass for that sender.
  const owner = [...found.values()].find((other) => other.builtIn && other.eventType.publisher === publisher);
  const source = owner?.eventType.mappings[0]?.source;
  const sources = new Set(eventType.mappings.map((mapping) => mapping.source));
  if (source === undefined || (sources.size === 1 && sources.has(source))) return null;
  return error(file, publisherLine, `types of ${publisher} need a mapping with the source ${source}, and no other`);
}

function error(file: string, line: number, message: string): Problem {
  return { file, line, severity: "error", message };
}
