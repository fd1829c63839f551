import { userInfo } from "node:os";

/** Who is at the command line, for the record. In a container the user id may have no name. */
export function localUser(): string {
  try {
    return userInfo().username;
  } catch {
    return `user ${process.getuid?.()}`;
  }
}
