/** Runs the command line, and turns what goes wrong into a message and an exit status. */

import { CommanderError } from "commander";
import { UserError } from "../common/errors.ts";
import { note } from "./output.ts";
import { createProgram } from "./program.ts";

process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  // A reader such as `head` may close the pipe early.
  if (error.code === "EPIPE") process.exit();
  console.error(`error: Cannot write the output: ${error.message}`);
  process.exit(1);
});

createProgram()
  .parseAsync()
  .catch((error: unknown) => {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : 2;
    } else if (error instanceof UserError) {
      note(`error: ${error.message}`);
      process.exitCode = error.kind === "invalid" ? 2 : 1;
    } else {
      throw error;
    }
  });
