import { type Dirent, existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../common/errors.ts";
import type { Problem } from "../problem.ts";
import { unsavedIn } from "./unsaved.ts";

export interface Listing {
  /** `unreadable`: the folder or one below it could not be read, so `files` may lack some. */
  state: "read" | "missing" | "unreadable";
  /** Paths inside the folder, with `/`, in a fixed order. */
  files: string[];
  /** A missing folder is not among them: whether that is a mistake is for the caller to say. */
  problems: Problem[];
}

const NEARLY_MARKDOWN = /\.(md\.txt|mdx|mkd|mdown)$/i;

export function isReadme(name: string): boolean {
  return /^readme\.(md|markdown)$/i.test(name);
}

/** What is never read for definitions: hidden files, editors' lock files, dependencies and documentation. */
export function isIgnored(name: string): boolean {
  return /^(\.|~\$|node_modules$)/.test(name) || isReadme(name);
}

export function isMarkdown(name: string): boolean {
  return /\.(md|markdown)$/i.test(name);
}

/**
 * The Markdown files in a folder and below it. Links are followed, and each real folder is read once.
 * Subfolders whose real path is in `elsewhere` are left out.
 */
export function listMarkdown(folder: string, elsewhere: readonly string[] = []): Listing {
  const listing: Listing = { state: "read", files: [], problems: [] };
  const seen = new Set(elsewhere);

  function cannotRead(path: string, error: unknown): void {
    listing.state = "unreadable";
    listing.problems.push({ file: path, line: 1, severity: "error", message: `cannot read it: ${messageOf(error)}` });
  }

  function isFolder(entry: Dirent, path: string): boolean {
    if (!entry.isSymbolicLink()) return entry.isDirectory();
    try {
      return statSync(path).isDirectory();
    } catch (error) {
      // A dead link with a Markdown name fails when it is read. Any other may have been a folder.
      if (!isMarkdown(entry.name)) cannotRead(path, error);
      return false;
    }
  }

  function walk(path: string, prefix: string): void {
    let entries: Dirent[];
    try {
      const real = realpathSync.native(path);
      if (prefix !== "" && seen.has(real)) return;
      seen.add(real);
      entries = readdirSync(path, { withFileTypes: true });
    } catch (error) {
      if (prefix === "" && (error as NodeJS.ErrnoException).code === "ENOENT") listing.state = "missing";
      else cannotRead(path, error);
      return;
    }
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      if (isIgnored(entry.name)) continue;
      const file = join(path, entry.name);
      if (isFolder(entry, file)) {
        walk(file, `${prefix}${entry.name}/`);
      } else if (isMarkdown(entry.name)) {
        listing.files.push(prefix + entry.name);
      } else if (NEARLY_MARKDOWN.test(entry.name)) {
        const message = "this file is not read; to have it read, end its name in .md";
        listing.problems.push({ file, line: 1, severity: "warning", message });
      }
    }
  }

  walk(folder, "");
  for (const file of unsavedIn(folder)) {
    if (isMarkdown(file) && !file.split("/").some(isIgnored) && !existsSync(join(folder, file)))
      listing.files.push(file);
  }
  return listing;
}
