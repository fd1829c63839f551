export const code = (text) => `\`${text}\``;
export const codes = (texts) => texts.map(code).join(", ");
export const inWords = (texts) => new Intl.ListFormat("en-GB").format(texts.map(code));
export const paragraphs = (parts) => parts.filter(Boolean).join("\n\n");

/** A description as a cell has it: a `<` outside code would start a tag, and a table's last sentence needs no full stop. */
function cell(text) {
  return text
    .replace(/`.*?`|<br>|[<*](?<!\*\*)(?!\*)/g, (part) => (part.length > 1 ? part : `\\${part}`))
    .replaceAll("|", "\\|")
    .replace(/\.$/, "");
}

/** A column that is empty in every row is left out. */
export function table(head, rows) {
  const line = (cells) => `| ${cells.filter((_, column) => rows.some((row) => row[column])).join(" | ")} |`;
  return [line(head), line(head.map(() => "---")), ...rows.map((row) => line(row.map(cell)))].join("\n");
}

/** The description, followed by the choices unless it names them all. */
export function withChoices(description, choices = []) {
  if (choices.every((choice) => description.includes(code(choice)))) return description;
  return `${description.replace(/\.$/, "")}. One of ${inWords(choices)}`;
}

/** A type of expressions, as an event type's file writes it. */
export const typeName = ({ kind, of }) => (of ? `${kind}<${typeName(of)}>` : kind);
