import type { TaskSpec } from "../language/task.ts";
import { defineTrackerAction } from "./action.ts";
import { FIELD_INPUTS } from "./shared/inputs.ts";
import { draftOf, echoesOfOpening, issueResult } from "./shared/issues.ts";

export const issueCreate = defineTrackerAction<TaskSpec>({
  name: "issue.create",
  description: "Opens an issue.",
  input: FIELD_INPUTS,
  required: ["title"],
  repositories: ["repo"],
  counts: "alone",
  undo: "Closes the issue as not planned.",
  opensIssue: true,
  previews: { created: "Opens a new issue in {repo}." },
  echoes: echoesOfOpening,
  perform: async ({ writer, input }) => issueResult("created", await writer.createIssue(input.repo, draftOf(input))),
});
