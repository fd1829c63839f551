import { StepFailure } from "../engine/step-errors.ts";
import { defineAction } from "./action.ts";

export const cannotUndo = defineAction({
  name: "(cannot undo)",
  description: "Stands in for an undo that could not be worked out, and fails with the reason.",
  repositories: [],
  counts: "never",
  internal: true,
  perform: ({ input }) => Promise.reject(new StepFailure(String(input.reason))),
});
