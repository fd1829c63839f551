/** The documents that one editor has open, and their projects. It decides when to check, and what to publish. */
import { setImmediate, setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { PublishDiagnosticsParams } from "vscode-languageserver";
import type { TextDocument } from "vscode-languageserver-textdocument";
import { groupBy } from "../common/group-by.ts";
import { realPath } from "../language/files/paths.ts";
import type { Check } from "./cursor.ts";
import { Project } from "./project.ts";
import { diagnosticsOf } from "./ranges.ts";
import { findHome, type Surroundings } from "./roots.ts";

interface Editor extends Surroundings {
  publish(diagnostics: PublishDiagnosticsParams): void;
  /** For a fault of our own, which must not end the server. */
  log(error: unknown): void;
}

interface Opened {
  document: TextDocument;
  /** As the editor spells it. */
  path: string;
  realPath: string;
  bytes: Uint8Array;
  home: ReturnType<typeof findHome>;
  /** The last message about it, as JSON. */
  published?: string;
}

/** Reading in the background stops for the editor's messages this often. */
const SLICE_MS = 5;

export class Session {
  /** By URI. */
  readonly #opened = new Map<string, Opened>();
  /** By root. */
  readonly #projects = new Map<string, Project>();
  readonly #toCheck = new Set<Project>();
  readonly #behind = new Set<Project>();
  #working: Promise<void> | undefined;

  constructor(private readonly editor: Editor) {}

  /** For a document that was opened or edited. */
  update(document: TextDocument): void {
    const known = this.#opened.get(document.uri);
    const path = known?.path ?? pathOf(document.uri);
    if (!path) return;
    const bytes = Buffer.from(document.getText());
    const opened = { path, realPath: realPath(path), home: null, ...known, document, bytes };
    this.#opened.set(document.uri, opened);
    // Its text decides whether a file outside a project's folders is ours. Once it is, it stays so while it is edited.
    const isKnown = opened.home !== null;
    opened.home ??= findHome(path, document.getText(), this.editor);
    if (!opened.home) return;
    if (!isKnown) this.scan();
    this.#assign();
    this.#check(this.#projects.get(opened.home.root));
  }

  close(uri: string): void {
    const opened = this.#opened.get(uri);
    this.#opened.delete(uri);
    if (!opened?.home) return;
    this.editor.publish({ uri, diagnostics: [] });
    this.scan();
    this.#check(this.#projects.get(opened.home.root));
  }

  /** Looks for changes on the disk. One may also move a document into a project, or out of it. */
  scan(): void {
    const moved = [...this.#opened].filter(([uri, opened]) => {
      const { home } = opened;
      const found = findHome(opened.path, opened.document.getText(), this.editor);
      opened.home = found ?? (home?.role === "loose" ? home : null);
      if (home && !opened.home) this.#publish(opened, { uri, diagnostics: [] });
      return opened.home?.root !== home?.root || opened.home?.role !== home?.role;
    });
    this.#assign();
    for (const project of this.#projects.values()) {
      if (this.#guarded(() => project.scan()) || moved.length > 0) this.#check(project);
    }
  }

  /** How to check a document with another text. Null if it is not ours. */
  checkerOf(uri: string): Check | null {
    const opened = this.#opened.get(uri);
    const project = opened?.home && this.#projects.get(opened.home.root);
    if (!project) return null;
    if (this.#toCheck.has(project)) this.#publishProblems(project);
    return (text) => project.rehearse(opened.realPath, Buffer.from(text));
  }

  /** Resolves when all is checked and published. */
  async settled(): Promise<void> {
    await this.#working;
  }

  /** Gives each project its open files, and forgets one that has none. */
  #assign(): void {
    const ours = [...this.#opened.values()].flatMap(({ home, realPath, bytes }) =>
      home ? { ...home, realPath, bytes } : [],
    );
    const byRoot = groupBy(ours, ({ root }) => root);
    for (const [root, project] of this.#projects) {
      if (byRoot.has(root)) continue;
      this.#projects.delete(root);
      this.#toCheck.delete(project);
      this.#behind.delete(project);
    }
    for (const [root, files] of byRoot) {
      const project = this.#projects.get(root) ?? new Project(root, this.editor.environment);
      this.#projects.set(root, project);
      project.setOpenFiles(new Map(files.map((file) => [file.realPath, file])));
    }
  }

  #check(project: Project | undefined): void {
    if (!project) return;
    this.#toCheck.add(project);
    this.#working ??= this.#work();
  }

  /** One turn of the event loop for each step, so that an edit comes before the files that nobody is looking at. */
  async #work(): Promise<void> {
    while (this.#toCheck.size + this.#behind.size > 0) {
      // A message takes several turns to come in or go out. A timer lets them all pass between two slices.
      await (this.#toCheck.size > 0 ? setImmediate() : setTimeout(1));
      const [[edited], [behind]] = [this.#toCheck, this.#behind];
      if (edited) this.#publishProblems(edited);
      else if (behind) this.#catchUp(behind);
    }
    this.#working = undefined;
  }

  #catchUp(project: Project): void {
    const isDone = this.#guarded(() => project.catchUp(SLICE_MS));
    if (isDone) this.#publishProblems(project);
    // A fault would come again at once, so the next edit tries anew.
    else if (isDone === undefined) this.#behind.delete(project);
  }

  #publishProblems(project: Project): void {
    this.#toCheck.delete(project);
    this.#behind.delete(project);
    const found = this.#guarded(() => project.problems());
    if (!found) return;
    if (!found.isWhole) this.#behind.add(project);
    for (const [uri, opened] of this.#opened) {
      const problems = found.byFile.get(opened.realPath);
      if (!problems) continue;
      const { document } = opened;
      const diagnostics = diagnosticsOf(problems, document.getText());
      this.#publish(opened, { uri, version: document.version, diagnostics });
    }
  }

  #publish(opened: Opened, message: PublishDiagnosticsParams): void {
    const json = JSON.stringify(message);
    if (json !== opened.published) this.editor.publish(message);
    opened.published = json;
  }

  #guarded<Result>(work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      this.editor.log(error);
      return undefined;
    }
  }
}

/** Null for what is not a file here, such as an untitled buffer or the old side of a diff. */
export function pathOf(uri: string): string | null {
  try {
    return fileURLToPath(uri);
  } catch {
    return null;
  }
}
