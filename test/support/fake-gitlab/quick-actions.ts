/**
 * How GitLab finds quick actions (lib/gitlab/quick_actions/extractor.rb). Carriage returns are deleted first, letter
 * case does not matter, and the line is taken out of the text. Versions differ in what they pass over: newer ones look
 * only in Markdown's top-level paragraphs, and older ones skip what a pattern takes for a block.
 */
import markdownIt from "markdown-it";

export const COMMANDS = `approve assign assign_reviewer clone close confidential copy_metadata draft due duplicate label
  lock merge milestone move ready reopen shrug spend title unassign unlabel`.split(/\s+/);

const [START, END] = ["(?<![^\\n])", "(?![^\\n])"];
const COMMAND = `${START}/(?<name>${COMMANDS.join("|")})(?: (?<argument>[^\\n]*))?(?:[ \\t\\f\\v\\n]*\\n|${END})`;
const HTML = `${START}<[^>]+?>\\n.+?\\n</[^>]+?>${END}`;
const between = (mark: string) => `${START}${mark}.+?\\n${mark}${END}`;
const SKIPPED = { new: ["`.+?`", HTML], old: [between("```"), HTML, between(">>>")] };
const markdown = markdownIt({ html: true });

export function extractCommands(given: string, version: "old" | "new" = "new") {
  const commands: string[][] = [];
  const strip = (text: string) =>
    text.replace(new RegExp([...SKIPPED[version], COMMAND].join("|"), "gisu"), (whole, name, argument) => {
      if (name) commands.push([name.toLowerCase(), argument ?? ""]);
      return name ? "" : whole;
    });
  const text = given.replaceAll("\r", "");
  if (version === "old") return { text: strip(text).trimEnd(), commands };
  const lines = text.split(/(?<=\n)/);
  for (const { type, level, map } of markdown.parse(text, {})) {
    if (type !== "paragraph_open" || level > 0) continue;
    const paragraph = strip(lines.slice(...map).join(""));
    lines.fill("", ...map)[map[0]] = paragraph;
  }
  return { text: lines.join("").trimEnd(), commands };
}
