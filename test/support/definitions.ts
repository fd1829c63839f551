import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { OWN_SOURCE, type Vocabulary } from "../../src/language/catalogue.ts";
import { parseDefinition } from "../../src/language/definitions/parse.ts";
import { readVocabulary } from "../../src/language/workspace.ts";

export function settingsAt(root: string, ...folders: string[]) {
  return { root, ACTIVITY_DEFINITION_DIRS: folders, EVENT_TYPE_DIRS: [], ACTION_DIRS: [] };
}

/** The built-in event types and actions. */
export const builtIn = readVocabulary(settingsAt(process.cwd()));

export function parse(content: string | Uint8Array, vocabulary: Vocabulary = builtIn, file = "sample.md") {
  return parseDefinition({ source: { name: OWN_SOURCE }, file, path: file }, vocabulary, Buffer.from(content));
}

export function fence(kind: string, yaml: string) {
  return `\`\`\`${kind}\n${yaml}\n\`\`\`\n`;
}

export function markdown(frontmatter: string, ...fences: string[]) {
  return `---\n${frontmatter}\n---\n${fences.join("")}`;
}

/** A folder with these files, removed when the test ends. */
export function folderWith(files: Record<string, string | Uint8Array>) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "definitions-")));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [file, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    writeFileSync(join(root, file), content);
  }
  return root;
}
