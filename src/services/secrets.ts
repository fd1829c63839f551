import { join } from "node:path";
import { readEnvFile } from "../env-file.ts";
import { UserError } from "../language/errors.ts";
import type { Settings } from "../settings.ts";
import { keepPrivateFile, makeDataFolder, newSecret } from "./private-files.ts";

const NAMES = ["WEBHOOK_SECRET_GITEA", "WEBHOOK_SECRET_GITHUB", "ACTIVITY_API_TOKEN"];
const SHORTEST_TOKEN = 16;

function secretsFile({ ACTIVITY_DATA_DIR }: Settings): string {
  return join(ACTIVITY_DATA_DIR, "secrets.env");
}

/**
 * Failed tries are not limited, since a limit would let anyone lock the admin out. So the service does not start with
 * a token that can be guessed, even on loopback, where a proxy may bring the whole world.
 */
export function refuseShortToken(settings: Settings): void {
  const token = settings.ACTIVITY_API_TOKEN ?? readEnvFile(secretsFile(settings)).ACTIVITY_API_TOKEN;
  if (!token || [...token.trim()].length >= SHORTEST_TOKEN) return;
  const [where, or] = settings.ACTIVITY_API_TOKEN
    ? ["", ", or unset it to use a generated one"]
    : [` in ${secretsFile(settings)}`, ""];
  const cure = `Take one from \`openssl rand -hex 32\`${or}.`;
  throw new UserError(`ACTIVITY_API_TOKEN${where} must have at least ${SHORTEST_TOKEN} characters. ${cure}`, "invalid");
}

/**
 * All the settings' variables, with each secret that is not set taken from `file`, where it is generated once.
 * When all are set, the data folder is not touched.
 */
export function ensureSecrets(settings: Settings): { variables: Record<string, string>; file: string } {
  const file = secretsFile(settings);
  const variables = { ...settings.variables };
  const unset = NAMES.filter((name) => !variables[name]);
  if (unset.length === 0) return { variables, file };

  makeDataFolder(settings.ACTIVITY_DATA_DIR);
  keepPrivateFile(file, () => NAMES.map((name) => `${name}=${newSecret()}\n`).join(""));
  const kept = readEnvFile(file);
  for (const name of unset) {
    const value = kept[name];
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
