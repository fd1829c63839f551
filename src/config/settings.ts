/** Every setting. The reference shows the descriptions, in a table for each group. */

import { resolve } from "node:path";
import * as z from "zod";
import { messageOf, UserError } from "../common/errors.ts";
import { DEFAULT_TOKENS_PER_CALL } from "../language/instructions/constants.ts";
import { parseRepositories } from "../language/repositories.ts";
import type { KnownTrackers, Tracker } from "../trackers/kind.ts";
import { KINDS } from "../trackers/registry.ts";
import { readEnvFile } from "./env-file.ts";
import { chosenAmong, httpUrl, readTrackers } from "./trackers.ts";

const text = z.string().optional();
const count = z.coerce.number().int().positive();
/** Bounded, because a timer that is given more than 24 days fires at once. */
const seconds = z.coerce.number().nonnegative().max(86_400);
/** In eighths, which are whole milliseconds. A timer refuses any other, such as 2.01 * 1000. */
const timerSeconds = seconds.positive().transform((value) => Math.ceil(value * 8) / 8);

const textOrEmpty = z.string().default("");

function list(separator: string): z.ZodType<string[], string | undefined> {
  return textOrEmpty.transform((value) => value.split(separator).flatMap((part) => part.trim() || []));
}

const trackerNames = list(",").transform((names) => names.map((name) => name.toLowerCase()));

const repositories = textOrEmpty.transform((value, context) => {
  try {
    return parseRepositories(value);
  } catch (error) {
    context.addIssue(messageOf(error));
    return z.NEVER;
  }
});

/** `readTrackers` checks these, like those of the trackers that the operator has named. */
const trackerSettings = Object.fromEntries(
  KINDS.flatMap((kind) => Object.values(kind.variables).map((name) => [name, text])),
);

const files = {
  ACTIVITY_DEFINITION_DIRS: list(":").describe(
    "Folders of definitions besides `./activity-definitions`, separated by colons.",
  ),
  ACTIVITY_DEFINITION_REPOS: repositories.describe("[Git repositories](git-sources.md) of definitions."),
  ACTIVITY_DEFINITION_POLL_SECONDS: seconds.positive().default(60).describe("How often those repositories are polled."),
  EVENT_TYPE_DIRS: list(":").describe("Folders of event types besides the built-in ones and `./event-types`."),
  ACTION_DIRS: list(":").describe("Folders of actions besides `./actions`."),
};

const service = {
  HOST: z.string().default("127.0.0.1").describe("The address on which it listens."),
  PORT: count
    .max(65_535)
    .default(8080)
    .describe("A process with only the router or worker role listens only if this is set."),
  PUBLIC_URL: httpUrl.describe(
    "Its address as forges and people reach it. By default it is made of `HOST` and `PORT`.",
  ),
  ACTIVITY_DATA_DIR: z
    .string()
    .default("./.activity-core")
    .describe("Holds the generated secrets, and the data of local servers."),
  ACTIVITY_API_TOKEN: text.describe("The admin's token, of at least 16 characters. By default it is generated once."),
  RETENTION_DAYS: z.coerce
    .number()
    .int()
    .min(0)
    .max(36_500)
    .default(90)
    .describe("When payloads are [pruned](production.md#pruning). 0 keeps them."),
  WORKER_CONCURRENCY: count.default(16).describe("How many runs a worker starts at a time."),
  HTTP_ALLOWED_HOSTS: list(",").describe(
    "The [hosts](context.md#allowed-hosts) that `http` context sources may call, separated by commas.",
  ),
  LOG_LEVEL: z.enum(["debug", "info", "warn", "error", "silent"]).default("info").describe("How much is logged."),
};

const servers = {
  DATABASE_URL: text.describe("The URL of Postgres."),
  NATS_URL: text.describe(
    "Servers separated by commas, such as `nats://user:password@host:4222`, `nats://token@host` or `tls://host`.",
  ),
  NATS_CREDS_FILE: text.describe("A credentials file for NATS."),
  NATS_CA_FILE: text.describe("The certificate to trust for NATS."),
  NATS_REPLICAS: count.max(5).default(1).describe("Copies of the stream in a cluster."),
  TEMPORAL_ADDRESS: text.describe("Temporal's `host:port`."),
  TEMPORAL_NAMESPACE: z.string().default("default").describe("Each installation needs its own."),
  TEMPORAL_API_KEY: text.describe("For Temporal Cloud."),
  TEMPORAL_TLS: z
    .stringbool()
    .optional()
    .describe("`true` or `false`. By default, an API key turns it on. The variables below always do."),
  TEMPORAL_TLS_CA_FILE: text.describe("The certificate to trust."),
  TEMPORAL_TLS_CERT_FILE: text.describe("Our own certificate."),
  TEMPORAL_TLS_KEY_FILE: text.describe("That certificate's key."),
  TEMPORAL_TLS_SERVER_NAME: text.describe("The name in the server's certificate, if it is not the address's host."),
  TEMPORAL_UI_URL: httpUrl.describe("The address of Temporal's UI, for links."),
  TEMPORAL_DOWNLOAD_URL: httpUrl.describe("A mirror from which a local Temporal is installed."),
  ACTIVITY_CACHE_DIR: text.describe(
    "Where local servers are [installed](local-servers.md#where-the-programs-come-from).",
  ),
};

const tracking = {
  ISSUE_SINK: trackerNames.describe(
    "The [trackers](trackers.md#choosing-trackers), separated by commas. The first is the default.",
  ),
  TRACKER_TIMEOUT_SECONDS: timerSeconds.default(20).describe("The longest that one call may take."),
  TRACKER_SETTLE_SECONDS: seconds
    .optional()
    .describe(
      "How long after an unclear reply a write may still appear. By default 30 for Gitea, and 120 for GitHub and GitLab.",
    ),
  CATCH_UP_SECONDS: seconds
    .positive()
    .default(120)
    .describe("How often Gitea or Forgejo is asked for events whose webhook did not arrive."),
};

const models = {
  LLM_PROVIDER: z
    .enum(["openai-compatible", "anthropic"])
    .default("openai-compatible")
    .describe("The protocol that the model's server speaks."),
  LLM_BASE_URL: httpUrl.describe(
    "The server's address, by default Anthropic's own for `anthropic`. One with no path gets `/v1`.",
  ),
  LLM_API_KEY: text.describe("The key. No other variable is read for one."),
  LLM_MODEL: text.describe("The model, unless an instruction names another."),
  LLM_TIMEOUT_SECONDS: seconds
    .positive()
    .default(120)
    .describe("For one call. Node itself gives up on a silent server after 300."),
  LLM_TOKENS_PER_CALL: count
    .min(4000)
    .default(DEFAULT_TOKENS_PER_CALL)
    .describe("The budget of one call, at least 4000. A quarter is for the reply."),
  LLM_TOKENS_PER_DEFINITION_DAY: count.default(1_000_000).describe("The budget of one definition in any 24 hours."),
  LLM_TOKENS_PER_SENDER_DAY: count
    .default(100_000)
    .describe("The budget for the events of one `sender` in any 24 hours, over all definitions."),
};

export const SETTING_GROUPS = { files, service, servers, trackers: tracking, models };

const settingsSchema = z.object({
  ...files,
  ...service,
  ...servers,
  ...tracking,
  ...(trackerSettings as object),
  ...models,
});

export type Settings = z.infer<typeof settingsSchema> & {
  PUBLIC_URL: string;
  /** The folder that relative paths start from. */
  root: string;
  /** Every tracker that can be named, whether or not it is selected or set up. */
  trackers: Tracker[];
  knownTrackers: KnownTrackers;
  /** All variables, for those whose names users choose: `WEBHOOK_SECRET_<SOURCE>` and the secrets of actions. */
  variables: Readonly<Record<string, string>>;
};

/** Reads `.env` in `root` and then the environment, which wins. An empty variable counts as unset. */
export function loadSettings(environment: NodeJS.ProcessEnv = process.env, root: string = process.cwd()): Settings {
  const saved = readEnvFile(resolve(root, ".env"));
  const given = [...Object.entries(saved), ...Object.entries(environment)].filter(([, value]) => value);
  const variables = Object.fromEntries(given) as Record<string, string>;
  const parsed = settingsSchema.safeParse(variables);
  const described = readTrackers(trackerNames.parse(variables.ISSUE_SINK), variables);
  const { mistakes } = described;
  if (!parsed.success || mistakes.length > 0) {
    const lines = (parsed.error?.issues ?? []).map((issue) => `${String(issue.path[0])}: ${issue.message}`);
    throw new UserError(`These settings are wrong:\n  ${[...lines, ...mistakes].join("\n  ")}`, "invalid");
  }
  const { PUBLIC_URL, ACTIVITY_DATA_DIR, ISSUE_SINK, TRACKER_SETTLE_SECONDS } = parsed.data;
  const settleMs = TRACKER_SETTLE_SECONDS && TRACKER_SETTLE_SECONDS * 1000;
  const trackers = described.trackers.map((tracker) => ({ ...tracker, root, settleMs }));
  const chosen = chosenAmong(trackers, ISSUE_SINK).map(({ name, kind }) => ({ name, kind }));
  return {
    ...parsed.data,
    PUBLIC_URL: PUBLIC_URL ?? localUrl(parsed.data),
    ACTIVITY_DATA_DIR: resolve(root, ACTIVITY_DATA_DIR),
    root,
    trackers,
    knownTrackers: chosen.length > 0 ? chosen : undefined,
    variables,
  };
}

/** The namespace's workflows in Temporal's UI, if its address is known. */
export function workflowsUrl({ TEMPORAL_UI_URL, TEMPORAL_NAMESPACE }: Settings): string | undefined {
  return TEMPORAL_UI_URL && `${TEMPORAL_UI_URL}/namespaces/${encodeURIComponent(TEMPORAL_NAMESPACE)}/workflows`;
}

/** The service's address from its own machine. */
export function localUrl({ HOST, PORT }: Pick<Settings, "HOST" | "PORT">): string {
  const host = HOST === "0.0.0.0" || HOST === "::" ? "127.0.0.1" : HOST;
  return `http://${host.includes(":") ? `[${host}]` : host}:${PORT}`;
}
