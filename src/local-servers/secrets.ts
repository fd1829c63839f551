import { join } from "node:path";
import { UserError } from "../common/errors.ts";
import { readEnvFile, textOf } from "../config/env-file.ts";
import type { Settings } from "../config/settings.ts";
import { secretVariable } from "../language/events/sources.ts";
import type { KnownTrackers } from "../trackers/kind.ts";
import { EXAMPLE_FORGE } from "../trackers/registry.ts";
import { withLockSync } from "./lifecycle/claims.ts";
import { keepPrivateFile, makeDataFolder, newSecret, writePrivateFile } from "./private-files.ts";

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
  const secretsOf = (trackers: KnownTrackers = []): string[] => [
    ...trackers.flatMap(({ name, kind }) => (kind.forge ? secretVariable(name) : [])),
    "ACTIVITY_API_TOKEN",
  ];
  const unset = secretsOf(settings.trackers).filter((name) => !variables[name]);
  if (unset.length === 0) return { variables, file };

  let kept: Record<string, string> = {};
  try {
    kept = readEnvFile(file);
    if (unset.some((name) => kept[name] === undefined)) kept = addSecrets(settings, secretsOf(settings.trackers));
  } catch (error) {
    // A folder that cannot be written need not stop a service that has the secrets of all its trackers.
    const selected = settings.knownTrackers?.filter(({ kind }) => kind.forge) ?? [];
    const needed = secretsOf(
      selected.length > 0 ? selected : settings.trackers.filter(({ name }) => name === EXAMPLE_FORGE),
    );
    if (needed.some((name) => !(variables[name] ?? kept[name]))) throw error;
  }
  for (const name of unset) {
    const value = kept[name];
    if (value === "") throw new UserError(`${file} has no ${name}. Add it, or delete its line to have a new one made.`);
    if (value) variables[name] = value;
  }
  return { variables, file };
}

/** Adds those that the file lacks, and gives all that it has. Processes take turns, so that they agree on each secret. */
function addSecrets(settings: Settings, names: string[]): Record<string, string> {
  const file = secretsFile(settings);
  makeDataFolder(settings.ACTIVITY_DATA_DIR);
  return withLockSync(`${file}.lock`, () => {
    const kept = readEnvFile(file);
    const lines = names.flatMap((name) => (kept[name] === undefined ? `${name}=${newSecret()}\n` : []));
    const text = textOf(file);
    if (lines.length > 0) writePrivateFile(file, (text && !text.endsWith("\n") ? `${text}\n` : text) + lines.join(""));
    return readEnvFile(file);
  });
}

/** What signs the requests of actions where ACTION_SIGNING_SECRET is not set. It is made when it is first needed. */
export function generatedSigningSecret({ ACTIVITY_DATA_DIR }: Settings): string {
  makeDataFolder(ACTIVITY_DATA_DIR);
  return keepPrivateFile(join(ACTIVITY_DATA_DIR, "action-signing-secret"), newSecret).trim();
}
