/** Characters that a reader does not see. */

/** Emoji and some scripts need a joiner or a variation selector, but never a run of them, which could spell a text. */
export const INVISIBLE =
  /(?!(?<=[^\p{ASCII}\p{DI}])(?:\p{Join_Control}|\ufe0f)|(?<=\p{Emoji}\ufe0f)\u200d|\t|\n|\r\n)[\p{DI}\p{Cc}\p{Zl}\p{Zp}]/gu;

/** `U+200B`. */
export function codePointOf(character: string): string {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

/** The text with each invisible character spelled out, as in `⟨U+200B⟩`. */
export function spellInvisible(text: string): string {
  return text.replace(INVISIBLE, (character) => `⟨${codePointOf(character)}⟩`);
}
