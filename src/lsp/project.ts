/** What `check` would say of one project if its open files were saved. It keeps what it has read of each file. */
import { statSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { groupBy } from "../common/group-by.ts";
import type { Vocabulary } from "../language/catalogue.ts";
import { type DefinitionFile, type FileLocation, parseDefinition } from "../language/definitions/parse.ts";
import { listMarkdown } from "../language/files/folder.ts";
import { realPath } from "../language/files/paths.ts";
import { type UnsavedFiles, withUnsaved } from "../language/files/unsaved.ts";
import { POLICY_NAMES } from "../language/policy/policy-file.ts";
import type { Problem } from "../language/problem.ts";
import { listSources, type SourceFiles } from "../language/source-files.ts";
import { definitionSources, gather, readVocabularyWithPolicy, readWorkspace } from "../language/workspace.ts";
import { type Role, settingsAt, typesBeside, vocabularyFolders } from "./roots.ts";

export interface OpenFile {
  role: Role;
  /** A new array for each edit. */
  bytes: Uint8Array;
}

interface Entry {
  location: FileLocation;
  realPath: string;
  stamp: string;
  /** The last reading, and what it was made from: the stamp or an open file's bytes, and the vocabulary. */
  read?: { file: DefinitionFile; from: unknown; vocabulary: Vocabulary };
}

/** An answer waits for this many new or changed files. It never waits for those that only the vocabulary has outdated. */
const MAX_READ_AT_ONCE = 100;

/** Differs after any change to the file on the disk. */
function stampOf(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : "";
  } catch {
    return "unreadable";
  }
}

export class Project {
  /** By real path. */
  #open: ReadonlyMap<string, OpenFile> = new Map();
  #settings: ReturnType<typeof settingsAt>;
  #listing: SourceFiles = { locations: [], problems: [], unreadable: [], missing: [] };
  /** In the order of the listing, by the path that problems show. */
  #entries = new Map<string, Entry>();
  /** Of the settings, the event types, the actions and the policy on the disk. */
  #stamps: string[] = [];
  #vocabulary: { value: Vocabulary; problems: Problem[]; from: unknown[] } | undefined;

  constructor(
    private readonly root: string,
    private readonly environment: NodeJS.ProcessEnv,
  ) {
    this.#settings = settingsAt(root, environment);
  }

  setOpenFiles(files: ReadonlyMap<string, OpenFile>): void {
    this.#open = files;
  }

  /** Lists the files on the disk anew, and says whether any has come, gone or changed. */
  scan(): boolean {
    return this.#checking(() => {
      this.#settings = settingsAt(this.root, this.environment);
      const named = [".env", ...POLICY_NAMES].map((name) => join(this.root, name));
      const loose = [...this.#open].flatMap(([path, { role }]) => (role === "loose" ? typesBeside(path) : []));
      const folders = [...new Set([...vocabularyFolders(this.#settings), ...loose])];
      const listed = folders.flatMap((folder) => listMarkdown(folder).files.map((file) => join(folder, file)));
      const stamps = [...named, ...listed].map((path) => `${path} ${stampOf(path)}`);
      let isChanged = !isDeepStrictEqual(stamps, this.#stamps);
      if (isChanged) this.#stamps = stamps;

      // Loose files are no reason to read all the others.
      const needsAll = [...this.#open.values()].some(({ role }) => role === "definition");
      this.#listing = listSources(needsAll ? definitionSources(this.#settings) : []);
      const earlier = this.#entries;
      this.#entries = new Map();
      for (const location of this.#listing.locations) {
        const [stamp, known] = [stampOf(location.path), earlier.get(location.path)];
        const isSame = known?.stamp === stamp && known.location.source.name === location.source.name;
        const entry = isSame ? known : { location, stamp, realPath: realPath(location.path), read: known?.read };
        this.#entries.set(location.path, entry);
        isChanged ||= !isSame;
      }
      return isChanged || earlier.size !== this.#entries.size;
    });
  }

  /**
   * The problems of each open file, by its real path. Until `isWhole`, the files that are not open may count as they
   * were before, or not at all, and `catchUp` has work to do.
   */
  problems(): { byFile: Map<string, Problem[]>; isWhole: boolean } {
    return this.#checking(() => {
      const { mistake, ACTIVITY_DEFINITION_REPOS: repositories } = this.#settings;
      const { value: vocabulary, problems: ofVocabulary } = this.#currentVocabulary();
      const stale = [...this.#entries.values()].filter((entry) => this.#isStale(entry));
      const changed = stale.filter((entry) => entry.read?.from !== this.#sourceOf(entry));
      const urgent = new Set([
        ...stale.filter(({ realPath }) => this.#open.has(realPath)),
        ...(changed.length <= MAX_READ_AT_ONCE ? changed : []),
      ]);
      for (const entry of urgent) this.#read(entry);

      // The checks across files write into them.
      const files = [...this.#entries.values()].flatMap(({ read }) =>
        read ? { ...read.file, problems: [...read.file.problems] } : [],
      );
      const whole = files.length === this.#entries.size ? { policy: vocabulary.policy, repositories } : undefined;
      const found = this.#byRealPath([...ofVocabulary, ...gather(files, this.#listing, whole).problems]);
      const byFile = [...this.#open].map(([path, { role }]): [string, Problem[]] => {
        if (mistake) return [path, [{ file: path, line: 1, severity: "error", message: mistake }]];
        return [path, (role === "loose" ? this.#byRealPath(this.#checkLoose(path)) : found).get(path) ?? []];
      });
      return { byFile: new Map(byFile), isWhole: urgent.size === stale.length };
    });
  }

  /** Reads files that are out of date for about this long, and says whether none is left. */
  catchUp(milliseconds: number): boolean {
    return this.#checking(() => {
      const end = performance.now() + milliseconds;
      for (const entry of this.#entries.values()) {
        if (!this.#isStale(entry)) continue;
        this.#read(entry);
        if (performance.now() > end) return false;
      }
      return true;
    });
  }

  /** Checks an open file as if it had other bytes, for an observer. Nothing of it is kept. */
  rehearse(path: string, bytes: Uint8Array): void {
    this.#checking(
      () => {
        if (this.#open.get(path)?.role === "loose") return this.#checkLoose(path);
        const entry = [...this.#entries.values()].find(({ realPath }) => realPath === path);
        if (!entry || !this.#vocabulary) return readVocabularyWithPolicy(this.#settings);
        return parseDefinition(entry.location, this.#vocabulary.value);
      },
      new Map([[path, bytes]]),
    );
  }

  #currentVocabulary(): { value: Vocabulary; problems: Problem[] } {
    const open = [...this.#open.values()].filter(({ role }) => role === "vocabulary");
    const from = [this.#stamps, ...open.map(({ bytes }) => bytes)];
    const known = this.#vocabulary;
    if (known?.from.length === from.length && known.from.every((part, index) => part === from[index])) return known;
    const { problems, ...value } = readVocabularyWithPolicy(this.#settings);
    // Most edits of a broken file, or of prose, change nothing for the definitions.
    this.#vocabulary = { value: known && isDeepStrictEqual(known.value, value) ? known.value : value, problems, from };
    return this.#vocabulary;
  }

  #sourceOf({ realPath, stamp }: Entry): unknown {
    return this.#open.get(realPath)?.bytes ?? stamp;
  }

  #isStale(entry: Entry): boolean {
    return entry.read?.from !== this.#sourceOf(entry) || entry.read?.vocabulary !== this.#vocabulary?.value;
  }

  #read(entry: Entry): void {
    const { value: vocabulary } = this.#currentVocabulary();
    const file = { ...parseDefinition(entry.location, vocabulary), tests: [] };
    entry.read = { file, from: this.#sourceOf(entry), vocabulary };
  }

  #checkLoose(path: string): Problem[] {
    const EVENT_TYPE_DIRS = [...this.#settings.EVENT_TYPE_DIRS, typesBeside(path)];
    return readWorkspace({ ...this.#settings, EVENT_TYPE_DIRS }, [path]).problems;
  }

  #byRealPath(problems: Problem[]): Map<string, Problem[]> {
    return groupBy(problems, ({ file }) => this.#entries.get(file)?.realPath ?? realPath(file));
  }

  /** Messages name files from the working folder, so this runs where `check` would. */
  #checking<Result>(work: () => Result, instead: UnsavedFiles = new Map()): Result {
    const unsaved = new Map([...this.#open].map(([path, { bytes }]) => [path, instead.get(path) ?? bytes]));
    const before = process.cwd();
    process.chdir(this.root);
    try {
      return withUnsaved(unsaved, work);
    } finally {
      process.chdir(before);
    }
  }
}
