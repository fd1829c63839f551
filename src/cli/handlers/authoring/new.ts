import { join } from "node:path";
import { refuse, UserError } from "../../../common/errors.ts";
import { loadSettings } from "../../../config/settings.ts";
import { OWN_SOURCE } from "../../../language/catalogue.ts";
import { parseDefinition } from "../../../language/definitions/parse.ts";
import { type ScaffoldTrigger, scaffold } from "../../../language/definitions/scaffold.ts";
import { id as idSchema } from "../../../language/definitions/schema.ts";
import { isReadme } from "../../../language/files/folder.ts";
import { readWorkspace } from "../../../language/workspace.ts";
import { writeNew } from "./write-new.ts";

export function newDefinition(name: string, { dir, ...trigger }: ScaffoldTrigger & { dir: string }): void {
  const id = name.replace(/\.md$/i, "");
  const file = `${id}.md`;
  if (idSchema.safeParse(id).data !== id || isReadme(file)) {
    refuse(`"${name}" cannot be an id. Use letters, digits, - and _, as in weekly-review.`);
  }
  const { catalogue, files } = readWorkspace(loadSettings());
  const holder = files.find((other) => other.id === id);
  if (holder) throw new UserError(`${holder.path} has the id "${id}" already. Choose another.`, "conflict");

  const path = join(dir, file);
  const text = scaffold(id, trigger, catalogue);
  // Checking the result is what checks the options.
  const { problems } = parseDefinition({ source: { name: OWN_SOURCE }, file, path }, catalogue, Buffer.from(text));
  const error = problems.find(({ severity }) => severity === "error");
  if (error) refuse(error.message);
  if (!writeNew(path, text)) throw new UserError(`${path} exists already. Choose another id.`, "conflict");
  console.log(
    `created  ${path}\n\nIt is a draft. Edit it, and run \`activity-core test ${path}\`.\n` +
      "To put it in force, set its status to active and run `activity-core sync`.",
  );
}
