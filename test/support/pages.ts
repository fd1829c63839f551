/** The manual's pages as a reader meets them, so that tests can do what they say. */
import { readFileSync } from "node:fs";
import MarkdownIt from "markdown-it";

export interface Block {
  /** A fence's language, `quote` for a step that is done by hand, or `indented`. */
  kind: string;
  text: string;
  /** The last file that the paragraph before it names. */
  file?: string;
  heading: string;
  where: string;
}

const FILE = /`([\w./-]*\.(?:md|env|ya?ml))`/g;

/** All the code blocks and block quotes of a page, in order. */
export function blocksOf(page: string): Block[] {
  const tokens = new MarkdownIt().parse(readFileSync(page, "utf8"), {});
  const blocks: Block[] = [];
  let heading = "";
  for (const [index, { type, info, content, map }] of tokens.entries()) {
    if (type === "heading_open") heading = tokens[index + 1].content;
    const kind = { fence: info, code_block: "indented", blockquote_open: "quote" }[type];
    if (kind === undefined) continue;
    const text = kind === "quote" ? tokens[index + 2].content : content;
    const file = [...(tokens[index - 2]?.content.matchAll(FILE) ?? [])].at(-1)?.[1];
    blocks.push({ kind, text, file, heading, where: `${page}:${map[0] + 1}` });
  }
  return blocks;
}

/** The commands of a `console` block, each with the output that stands under it. */
export function commandsOf({ text, where }: Block) {
  const [before, ...commands] = text.split(/^\$ /m);
  if (before) throw new Error(`${where} has output without a command.`);
  return commands.map((part) => {
    const [command, ...output] = part.trimEnd().split("\n");
    return { command, output: output.join("\n") };
  });
}

/** Without what differs from one day or machine to the next: times, and the widths of columns. */
const steady = (text: string) =>
  text
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "TIME")
    .replace(/ +/g, " ")
    .trim();

/** Whether a page's `shown` is what was `printed`. In it, `…` stands for any text, and alone in a line for any lines. */
export function shows(shown: string, printed: string): boolean {
  const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const lines = steady(shown)
    .split("\n")
    .map((line) => (line.trim() === "…" ? "(?:.*\n)*" : `${line.split("…").map(literal).join(".*")}\n`));
  return new RegExp(`^${lines.join("")}$`).test(`${steady(printed)}\n`);
}
