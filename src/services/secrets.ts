import { join } from "node:path";
import { parseEnv } from "node:util";
import { UserError } from "../language/errors.ts";
import type { Settings } from "../settings.ts";
import { keepPrivateFile, makeDataFolder, newSecret } from "./private-files.ts";

const NAMES = ["WEBHOOK_SECRET_GITEA", "WEBHOOK_SECRET_GITHUB", "ACTIVITY_API_TOKEN"];

/**
 * All the settings' variables, with each secret that is not set taken from `file`, where it is generated once.
 * When all are set, the data folder is not touched.
 */
export function ensureSecrets(settings: Settings): { variables: Record<string, string>; file: string } {
  const file = join(settings.ACTIVITY_DATA_DIR, "secrets.env");
  const variables = { ...settings.variables };
  const unset = NAMES.filter((name) => !variables[name]);
  if (unset.length === 0) return { variables, file };

  makeDataFolder(settings.ACTIVITY_DATA_DIR);
  const kept = parseEnv(keepPrivateFile(file, () => NAMES.map((name) => `${name}=${newSecret()}\n`).join("")));
  for (const name of unset) {
    const value = (kept as NodeJS.Dict<string>)[name];
    if (!value) throw new UserError(`${file} has no ${name}. Add it, or delete the file to have new secrets made.`);
    variables[name] = value;
  }
  return { variables, file };
}

/** What signs the requests of actions where ACTION_SIGNING_SECRET is not set. It is made when it is first needed. */
export function generatedSigningSecret({ ACTIVITY_DATA_DIR }: Settings): string {
  makeDataFolder(ACTIVITY_DATA_DIR);
  return keepPrivateFile(join(ACTIVITY_DATA_DIR, "action-signing-secret"), newSecret).trim();
}
