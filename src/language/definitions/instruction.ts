import type { Instruction } from "../definition.ts";
import type { Yaml } from "../files/yaml.ts";
import { describeCause } from "../planning/scope-types.ts";
import type { FileScope } from "./checker.ts";
import { allowSchema, instructionSchema } from "./schema.ts";
import { readOn } from "./triggers.ts";

/** Whatever could be read of an `instruction` fence. It is whole only when no error was reported. */
export function readInstruction(yaml: Yaml, line: number, fileScope: FileScope): Instruction | null {
  const written = yaml.readKeys(instructionSchema);
  if (!written) return null;
  const { id = "", condition = null, prompt = "", model = null, target = "new", allow } = written;

  const { checker, ...on } = readOn(yaml, fileScope, written.on);
  checker.condition(["condition"], condition);
  checker.template(["prompt"], prompt);

  const [withoutIssue] = target === "event" ? checker.causes("issue_number") : [];
  const [withoutRepo] = allow?.repos === null ? checker.causes("repo_full_name") : [];
  if (withoutIssue) {
    yaml.report(["target"], `"target: event" works on the event's issue, and ${describeCause(withoutIssue)} has none`);
  } else if (withoutRepo) {
    yaml.report(["allow"], `${describeCause(withoutRepo)} has no repository; say where tasks may go in "allow.repos"`);
  }
  return { id, line, ...on, condition, prompt, model, target, allow: allow ?? allowSchema.parse({}) };
}
