import { UserError } from "../common/errors.ts";

/** A context source failed in a way that may pass, so it is worth asking again later. */
export class SourceUnavailable extends UserError {
  constructor(
    message: string,
    /** The host, with its port if the address has one. */
    readonly host: string,
    /** The wait that the service's `Retry-After` asks for, or 0. */
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}
