/** GitHub has no due dates, so one is kept as a line in the body, before the marker that ends it. */

/** An edit in the browser turns line ends into CRLF. */
const DUE_LINE = /\r?\n\r?\n\*\*Due:\*\* (\d{4}-\d\d-\d\d) <!-- due -->/;

/** The room that the line takes from the body. */
export const DUE_LINE_LENGTH = dueLine("2000-01-01").length;

function dueLine(date: string): string {
  return `\n\n**Due:** ${date} <!-- due -->`;
}

export function withDue(body: string, due: string | null | undefined): string {
  if (!due) return body;
  const marker = body.trimEnd().endsWith("-->") ? body.lastIndexOf("<!--") : -1;
  const end = marker < 0 ? body.length : body.slice(0, marker).trimEnd().length;
  return body.slice(0, end) + dueLine(due) + body.slice(end);
}

export function splitDue(stored: string): { body: string; due: string | null } {
  const found = DUE_LINE.exec(stored);
  return { body: found ? stored.replace(DUE_LINE, "") : stored, due: found?.[1] ?? null };
}
