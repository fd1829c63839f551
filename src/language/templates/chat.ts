/** Keeps copied text in a chat message from notifying people or passing a link off as something else. */
import { BREAK, type Piece } from "./inert.ts";

/** The `contentMediaType` of a text in Slack's markup. */
export const CHAT_TEXT = "text/x-mrkdwn";

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

/** Slack acts on `<…>` alone. Mattermost, Rocket.Chat and Discord also read `@name` and `[text](address)`. */
export function joinChat(pieces: readonly Piece[]): string {
  let joined = "";
  for (const { text, authored } of pieces) {
    if (authored) {
      joined += text;
      continue;
    }
    let safe = text
      .replace(/[&<>]/g, (character) => ENTITIES[character] ?? character)
      .replace(/(?<![a-z\d])@|@(?=(?:channel|here|all|everyone)\b(?!\.[a-z])|$)|\](?=[(:[]|$)/gi, `$&${BREAK}`);
    if (joined.endsWith("<") && /^\s*[!#]/.test(safe)) safe = BREAK + safe;
    // In the address of the author's own link, a bar would start the link's text.
    if (joined.lastIndexOf("<") > Math.max(joined.lastIndexOf(">"), joined.lastIndexOf("|"))) {
      safe = safe.replaceAll("|", "%7C");
    }
    joined += safe;
  }
  return joined;
}
