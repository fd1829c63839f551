/** A mistake in a user's file. Lines and columns count from 1, in the Markdown file itself. */
export interface Problem {
  file: string;
  line: number;
  column?: number;
  severity: "error" | "warning";
  message: string;
}

/** A file that cannot be read any further. */
export class ParseError extends Error {
  override readonly name = "ParseError";

  constructor(
    readonly file: string,
    readonly line: number,
    message: string,
  ) {
    super(message);
  }

  toProblem(): Problem {
    return { file: this.file, line: this.line, severity: "error", message: this.message };
  }
}

export function hasError(problems: readonly Problem[]): boolean {
  return problems.some(({ severity }) => severity === "error");
}
