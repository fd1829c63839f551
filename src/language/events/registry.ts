/** All event types: the built-in ones, then the operator's. */

import { basename } from "node:path";
import { canonicalJson } from "../../common/json.ts";
import { type EventType, OWN_PUBLISHER } from "../event.ts";
import { distinctFolders, foldersOf } from "../files/paths.ts";
import { hasError, type Problem } from "../problem.ts";
import { listSources } from "../source-files.ts";
import type { EventTypeFile } from "./event-type-file.ts";
import { readEventTypeFiles } from "./event-type-files.ts";
import { withForgeAttribute } from "./forge.ts";
import { BUILT_IN_FOLDER, readBuiltInFiles } from "./precompiled.ts";
import { StatedProofs } from "./proof.ts";

export interface EventTypeReading {
  eventTypes: EventType[];
  problems: Problem[];
  /** Types whose file has an error, and which should keep their last good version. */
  broken: string[];
  /** Folders that could not be read in full. */
  unreadable: string[];
}

/** The product relies on the attributes of these built-in types. A user's file takes the place of any other. */
const FIXED = [
  /^(alertmanager\.alert\.(firing|resolved)|approval\.requested|schedule\.(overdue|recovered))$/,
  /^(definition\.(broken|mended|failing|recovered)|task\.(created|updated|closed|overdue))$/,
  /^(gitea|github)\.(push|tag\.created|release\.published|workflow\.completed|(branch|repo)\.(created|deleted))$/,
  /^(gitea|github)\.(issue\.(opened|closed|reopened|commented|labeled)|pull_request\.(opened|closed|merged))$/,
  /^github\.(dependabot|code_scanning)_alert\.(opened|resolved)$/,
];

function isFixed(type: string): boolean {
  return FIXED.some((pattern) => pattern.test(type));
}

export function eventTypeFolders(settings: { root: string; EVENT_TYPE_DIRS: readonly string[] }): string[] {
  return foldersOf(settings.root, "event-types", settings.EVENT_TYPE_DIRS);
}

export function readEventTypes(folders: readonly string[]): EventTypeReading {
  // In a checkout, `./event-types` is the built-in folder.
  const sources = distinctFolders([BUILT_IN_FOLDER, ...folders]).map((path) => ({ name: path, path }));
  const { locations, problems, unreadable } = listSources(sources, "EVENT_TYPE_DIRS");
  const theirs = locations.filter(({ source }) => source.name !== BUILT_IN_FOLDER).map(({ path }) => ({ file: path }));
  const reading = readWithBuiltIn(theirs);
  const eventTypes = reading.known.map(({ eventType }) => eventType);
  return { eventTypes, problems: [...problems, ...reading.problems], broken: reading.broken, unreadable };
}

/** For files that came from elsewhere than a folder. It gives only their own types. */
export function readGivenEventTypes(
  files: { file: string; bytes: Uint8Array }[],
): Pick<EventTypeReading, "eventTypes" | "problems"> {
  const { known, problems } = readWithBuiltIn(files);
  return { eventTypes: known.filter(({ builtIn }) => !builtIn).map(({ eventType }) => eventType), problems };
}

function readWithBuiltIn(
  theirFiles: { file: string; bytes?: Uint8Array }[],
): Pick<EventTypeReading, "problems" | "broken"> & { known: Known[] } {
  const problems: Problem[] = [];
  const broken = new Set<string>();
  const found = new Map<string, Known>();
  const proofs = new StatedProofs();
  const ours = readBuiltInFiles();
  const theirs = readEventTypeFiles(theirFiles, ours.shared);
  for (const [index, { file, eventType, heading, problems: own }] of [...ours.files, ...theirs.files].entries()) {
    const known = eventType && { eventType, file, builtIn: index < ours.files.length };
    // A file is usually named for its type, which helps when the type itself is the mistake.
    const stem = basename(file).replace(/\.\w+$/, "");
    const name = heading?.type ?? stem;
    const isReplaceable = found.get(name)?.builtIn && !isFixed(name);
    if (isReplaceable && (heading || hasError(own))) found.delete(name);
    const clash = known && heading && (findClash(known, heading, found) ?? findOtherProof(known, heading, proofs));
    problems.push(...own, ...(clash ? [clash] : []));
    if (hasError(own) || clash) broken.add(heading?.type ?? "").add(stem);
    else if (known && !found.has(known.eventType.type)) found.set(known.eventType.type, known);
  }
  return {
    known: [...found.values()].map((one) => ({
      ...one,
      eventType: withForgeAttribute(proofs.appliedTo(one.eventType)),
    })),
    problems,
    broken: [...broken].filter((type) => type !== "" && !found.has(type)),
  };
}

type Heading = NonNullable<EventTypeFile["heading"]>;

interface Known {
  eventType: EventType;
  file: string;
  builtIn: boolean;
}

function findClash(
  { eventType, file, builtIn }: Known,
  { typeLine, publisherLine }: Heading,
  found: Map<string, Known>,
): Problem | null {
  const { type, publisher } = eventType;
  const earlier = found.get(type);
  if (earlier) {
    if (canonicalJson(earlier.eventType) === canonicalJson(eventType)) return null;
    const where = earlier.builtIn ? "built in, and cannot be replaced" : `already defined in ${earlier.file}`;
    return error(
      file,
      typeLine,
      `${type} is ${where}; give this type another name, or delete the file if it is a copy`,
    );
  }
  if (builtIn) return null;
  if (publisher.toLowerCase().split("/")[0] === OWN_PUBLISHER) {
    return error(file, publisherLine, `the publisher ${OWN_PUBLISHER} is the product itself; name your own`);
  }
  // Otherwise another secret, or the API, could pass for that sender.
  const owner = [...found.values()].find(
    (other) => isFixed(other.eventType.type) && other.eventType.publisher === publisher,
  );
  const source = owner?.eventType.mappings[0]?.source;
  const sources = new Set(eventType.mappings.map((mapping) => mapping.source));
  if (source === undefined || (sources.size === 1 && sources.has(source))) return null;
  return error(file, publisherLine, `types of ${publisher} need a mapping with the source ${source}, and no other`);
}

function findOtherProof({ eventType, file, builtIn }: Known, heading: Heading, proofs: StatedProofs): Problem | null {
  const conflict = builtIn ? null : proofs.add(eventType, file);
  return conflict && error(file, heading.proofLines[conflict.mapping] ?? heading.typeLine, conflict.message);
}

function error(file: string, line: number, message: string): Problem {
  return { file, line, severity: "error", message };
}
