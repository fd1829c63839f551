import { randomBytes } from "node:crypto";
import {
  chmodSync,
  existsSync,
  linkSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { messageOf, UserError } from "../common/errors.ts";
import { syncName } from "./disk.ts";

export function newSecret(): string {
  return randomBytes(32).toString("hex");
}

/** Makes a folder and those above it, for this user alone and on disk. False when it was there. */
export function makeFolder(folder: string): boolean {
  const firstMade = mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (let made = folder; firstMade && made.startsWith(firstMade); made = dirname(made)) syncName(made);
  return firstMade !== undefined;
}

export function makeDataFolder(folder: string): void {
  try {
    if (makeFolder(folder)) writeFileSync(join(folder, ".gitignore"), "*\n");
  } catch (error) {
    throw new UserError(
      `Cannot make the data folder: ${messageOf(error)}. Set ACTIVITY_DATA_DIR to one you can write.`,
    );
  }
}

/** Makes a folder inside the data folder that only this user can enter. */
export function makePrivateFolder(folder: string): void {
  makeDataFolder(dirname(folder));
  try {
    makeFolder(folder);
  } catch (error) {
    throw new UserError(
      `Cannot write in the data folder: ${messageOf(error)}. Run this as its owner, or set ACTIVITY_DATA_DIR.`,
    );
  }
  // Root could go on, but would leave files behind that lock the owner out.
  const { uid, mode } = statSync(folder);
  if (uid !== process.getuid?.()) {
    throw new UserError(
      `${folder} belongs to the user with id ${uid}. Run this as that user, or set ACTIVITY_DATA_DIR.`,
    );
  }
  if (mode & 0o077) chmodSync(folder, 0o700);
}

function writeDraft(file: string, text: string): string {
  const draft = `${file}.${randomBytes(6).toString("hex")}`;
  try {
    writeFileSync(draft, text, { mode: 0o600, flag: "wx", flush: true });
  } catch (cause) {
    rmSync(draft, { force: true });
    throw new UserError(`Cannot write ${file}: ${messageOf(cause)}`, "failed", { cause });
  }
  return draft;
}

/** Replaces a file in one step, so that no reader sees half of it. */
export function writePrivateFile(file: string, text: string): void {
  renameSync(writeDraft(file, text), file);
}

/** Returns a file's text, writing it first if there is none. When two processes race, both get the winner's text. */
export function keepPrivateFile(file: string, initialText: () => string): string {
  if (!existsSync(file)) {
    const draft = writeDraft(file, initialText());
    try {
      linkSync(draft, file);
    } catch (error) {
      if (!existsSync(file)) throw error;
    } finally {
      rmSync(draft);
    }
    syncName(file);
  }
  return new TextDecoder().decode(readFileSync(file));
}

/** The generated password of the server whose folder is `home`. */
export function passwordIn(home: string): string {
  return keepPrivateFile(join(home, "password"), newSecret).trim();
}
