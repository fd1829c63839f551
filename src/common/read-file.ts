import { closeSync, openSync, readSync } from "node:fs";

const MIB = 1024 * 1024;

/** Settings, keys and certificates. */
const SMALL_FILE_BYTES = MIB;

/** Reads a file, a pipe or a device. Throws as soon as it has given more than `maxBytes`. */
export function readAtMost(file: string, maxBytes: number = SMALL_FILE_BYTES): Buffer {
  const descriptor = openSync(file, "r");
  try {
    // Only the pages that are written to take memory.
    const bytes = Buffer.allocUnsafe(maxBytes + 1);
    for (let length = 0; length <= maxBytes; ) {
      const read = readSync(descriptor, bytes, length, bytes.length - length, null);
      if (read === 0) return Buffer.from(bytes.subarray(0, length));
      length += read;
    }
    throw new Error(`it is larger than ${maxBytes / MIB} MiB`);
  } finally {
    closeSync(descriptor);
  }
}
