/** An expression or a template that cannot be read or evaluated. */
export class ExpressionError extends Error {
  override readonly name = "ExpressionError";

  constructor(
    message: string,
    /** Where in the source text, for a mistake in the text itself. */
    readonly offset: number = 0,
  ) {
    super(message);
  }
}

/** The parser met something that cannot stand at this place. */
export class UnexpectedToken extends ExpressionError {}

/** Text cut to a length that suits a message or a title, never in the middle of a character. */
export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}
