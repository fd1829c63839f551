import { existsSync } from "node:fs";
import { join } from "node:path";
import { refuse, UserError } from "../../../common/errors.ts";
import { loadSettings } from "../../../config/settings.ts";
import { readActionFile } from "../../../language/actions/action-file.ts";
import { OWN_ACTIONS, readActions } from "../../../language/actions/folders.ts";
import type { OperatorAction } from "../../../language/actions/operator-action.ts";
import { scaffoldAction } from "../../../language/actions/scaffold.ts";
import { actionName } from "../../../language/actions/schema.ts";
import { isReadme } from "../../../language/files/folder.ts";
import { writeNew } from "./write-new.ts";

export function newAction(given: string, runner: OperatorAction["runner"]["type"], dir: string = OWN_ACTIONS): void {
  const name = given.replace(/\.md$/i, "");
  if (actionName.safeParse(name).data !== name || isReadme(`${name}.md`)) {
    refuse(`"${given}" cannot be a name. Use words and dots, as in deploy.release.`);
  }
  const files = scaffoldAction(name, runner).map(([file, text]) => ({ file, text, path: join(dir, file) }));
  const [problem] = files
    .slice(0, 1)
    .flatMap((own) => readActionFile({ ...own, source: dir }, Buffer.from(own.text)).problems);
  if (problem) refuse(problem.message);

  const namesake = readActions(loadSettings()).actions.find((action) => action.name === name);
  const taken = namesake ? join(namesake.source, namesake.file) : files.find(({ path }) => existsSync(path))?.path;
  if (taken) throw new UserError(`${taken} exists already. Choose another name.`, "conflict");
  for (const { path, text } of files) if (writeNew(path, text)) console.log(`created  ${path}`);
  const next = runner === "http" ? "Set SERVICE_URL, use" : "Use";
  console.log(`\n${next} it in a rule as \`steps: [{ action: ${name} }]\`, and sync.`);
}
