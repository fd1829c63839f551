/** Every setting, in one table. `docs/reference/settings.md` is tested against it. */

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

export const settingsSchema = z.object({
  ACTIVITY_DEFINITION_DIRS: list(":"),
  ACTIVITY_DEFINITION_REPOS: repositories,
  ACTIVITY_DEFINITION_POLL_SECONDS: seconds.positive().default(60),
  EVENT_TYPE_DIRS: list(":"),
  ACTION_DIRS: list(":"),

  HOST: z.string().default("127.0.0.1"),
  PORT: count.max(65_535).default(8080),
  PUBLIC_URL: httpUrl,
  ACTIVITY_DATA_DIR: z.string().default("./.activity-core"),
  ACTIVITY_CACHE_DIR: text,
  ACTIVITY_API_TOKEN: text,
  RETENTION_DAYS: z.coerce.number().int().min(0).max(36_500).default(90),
  LOG_LEVEL: z.enum(["debug", "info", "warn", "error", "silent"]).default("info"),

  DATABASE_URL: text,
  NATS_URL: text,
  NATS_CREDS_FILE: text,
  NATS_CA_FILE: text,
  NATS_REPLICAS: count.max(5).default(1),
  TEMPORAL_ADDRESS: text,
  TEMPORAL_NAMESPACE: z.string().default("default"),
  TEMPORAL_API_KEY: text,
  TEMPORAL_TLS: z.stringbool().optional(),
  TEMPORAL_TLS_CA_FILE: text,
  TEMPORAL_TLS_CERT_FILE: text,
  TEMPORAL_TLS_KEY_FILE: text,
  TEMPORAL_TLS_SERVER_NAME: text,
  TEMPORAL_UI_URL: httpUrl,
  TEMPORAL_DOWNLOAD_URL: httpUrl,
  WORKER_CONCURRENCY: count.default(16),

  ISSUE_SINK: trackerNames,
  ...(trackerSettings as object),
  TRACKER_TIMEOUT_SECONDS: timerSeconds.default(20),
  TRACKER_SETTLE_SECONDS: seconds.optional(),
  CATCH_UP_SECONDS: seconds.positive().default(120),

  HTTP_ALLOWED_HOSTS: list(","),

  LLM_PROVIDER: z.enum(["openai-compatible", "anthropic"]).default("openai-compatible"),
  LLM_BASE_URL: httpUrl,
  LLM_API_KEY: text,
  LLM_MODEL: text,
  LLM_TIMEOUT_SECONDS: seconds.positive().default(120),
  LLM_TOKENS_PER_CALL: count.min(4000).default(DEFAULT_TOKENS_PER_CALL),
  LLM_TOKENS_PER_DEFINITION_DAY: count.default(1_000_000),
  LLM_TOKENS_PER_SENDER_DAY: count.default(100_000),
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
