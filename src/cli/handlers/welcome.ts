import { realpathSync } from "node:fs";
import { relative } from "node:path";
import which from "which";
import { packagePath } from "../../common/package-root.ts";
import type { Role } from "../../config/roles.ts";
import { type Settings, workflowsUrl } from "../../config/settings.ts";
import { forgeRoutes, secretVariable } from "../../language/events/sources.ts";
import { forgeForHints, kindOf } from "../../trackers/registry.ts";

const NO_TRACKER = "no tracker yet: they are only recorded";

interface Facts {
  settings: Settings;
  /** The settings before any secret was generated. */
  given: Settings;
  roles: Role[];
  capabilities?: string[];
  sinks: string[];
  secretsFile?: string;
}

/** What `start` says once it serves. It names where the secrets are, and never shows one. */
export function welcome({ settings, given, roles, capabilities, sinks, secretsFile }: Facts): string {
  const { PUBLIC_URL } = settings;
  const secret = (name: string): string =>
    given.variables[name]
      ? `${name}, as you set it`
      : `${name} in ${secretsFile && shortPath(settings.root, secretsFile)}`;
  const first = forgeForHints(settings.knownTrackers);
  const others = new Intl.ListFormat("en").format(
    forgeRoutes(settings.knownTrackers).flatMap((to) => (to === first ? [] : `/${to}`)),
  );
  const onlyRecords = sinks.length === 1 && kindOf(sinks[0])?.onlyRecords;
  const rows: [string, string | false | undefined][] = [
    ["Webhook URL", roles.includes("ingest") && `${PUBLIC_URL}/webhooks/${first}  (also ${others})`],
    ["Secret", roles.includes("ingest") && secret(secretVariable(first))],
    ["Console", roles.includes("api") && `${PUBLIC_URL}/  (sign in with ${secret("ACTIVITY_API_TOKEN")})`],
    ["Temporal UI", workflowsUrl(settings)],
    ["Serves", capabilities && `the capabilities ${capabilities.join(", ")}`],
    ["Tasks go to", onlyRecords ? !capabilities && NO_TRACKER : sinks.join(", ")],
  ];
  const lines = ["", `activity-core is ready (${roles.join(", ")}). Ctrl-C stops it.`, ""];
  for (const [name, value] of rows) if (value) lines.push(`  ${name.padEnd(12)} ${value}`);
  if (roles.includes("ingest")) lines.push("", ...nextStep(settings));
  return `${lines.join("\n")}\n`;
}

/** With a real forge, the sample would try to open an issue in a repository that is made up. */
function nextStep({ root, knownTrackers }: Settings): string[] {
  const forge = knownTrackers?.find(({ kind }) => kind.forge);
  const [purpose, args] = forge
    ? ["To connect an organisation, run", `connect ${forge.name} YOUR-ORG`]
    : ["For a first task, paste", `send ${quote(shortPath(root, packagePath("samples/repo-created.json")))}`];
  // The other terminal lacks the variables that this one was given.
  const variables = ["HOST", "PORT", "ACTIVITY_DATA_DIR"].flatMap((name) =>
    process.env[name] ? `${name}=${quote(process.env[name])}` : [],
  );
  const line = [...variables, commandName(root), args].join(" ");
  return [`${purpose} this in another terminal in this folder:`, "", `  ${line}`];
}

/** The plain name if that leads to this very program. npx puts `node_modules/.bin` on this process's PATH alone. */
function commandName(root: string): string {
  const program = packagePath("bin/activity-core.js");
  const found = which.sync("activity-core", { nothrow: true });
  const isInstalled = found && !found.includes("node_modules") && realpathSync(found) === realpathSync(program);
  return isInstalled ? "activity-core" : quote(shortPath(root, program));
}

function shortPath(root: string, path: string): string {
  const short = relative(root, path);
  return short.startsWith("..") ? path : short;
}

function quote(word: string): string {
  return /^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
