/** A failure that the user can act on. Its message is shown as it is, with no stack trace. */
export class UserError extends Error {
  override readonly name: string = "UserError";

  constructor(
    message: string,
    /** `invalid` is wrong usage (exit status 2, HTTP 400); the others exit with 1. */
    readonly kind: "invalid" | "not_found" | "forbidden" | "conflict" | "failed" = "failed",
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** For a value that a person typed wrongly. */
export function refuse(message: string): never {
  throw new UserError(message, "invalid");
}

/** A server does not answer, and may do so later. */
export class ServerUnavailable extends UserError {
  constructor(message: string, cause: unknown) {
    super(message, "failed", { cause });
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Why a server that is there cannot do its work. `/readyz` shows the message to anyone, so it quotes nothing. */
export class NotReady extends Error {}
