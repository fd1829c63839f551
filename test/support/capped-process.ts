/** The ways in which input reaches the product, for `capped.ts` to call. Each gives what it has against its input. */
import { createServer } from "../../src/api/server.ts";
import { readBatchFile } from "../../src/cli/handlers/run/batch.ts";
import { loadSettings } from "../../src/config/settings.ts";
import { parseData } from "../../src/context/parse.ts";
import { webhookRoutes } from "../../src/ingest/webhooks.ts";
import { readActionFile } from "../../src/language/actions/action-file.ts";
import { OWN_SOURCE } from "../../src/language/catalogue.ts";
import { parseDefinition } from "../../src/language/definitions/parse.ts";
import { normaliseDelivery } from "../../src/language/events/delivery.ts";
import { checkParams } from "../../src/language/manual/params.ts";
import { createMatcher } from "../../src/language/planning/matcher.ts";
import { planRun } from "../../src/language/planning/plan-run.ts";
import { offlineInputs } from "../../src/language/testing/rehearse.ts";
import { createLogger } from "../../src/telemetry/log.ts";
import { outputOf } from "../../src/worker/actions/operator/runner.ts";
import { contextReader } from "../../src/worker/context/reader.ts";
import { builtInTypes, typesWith } from "./deliveries.ts";
import { caused, event, NOW } from "./planning.ts";

const vocabulary = { eventTypes: builtInTypes, actions: [] };
const messages = ({ problems }) => problems.map(({ message }) => message).join("\n");
const push = (attributes) => event(attributes, { type: "gitea.push" });

function parse(text?: string, path = "a.md") {
  const place = { source: { name: OWN_SOURCE }, file: "a.md", path };
  return parseDefinition(place, vocabulary, text === undefined ? undefined : Buffer.from(text));
}

function define(text: string) {
  const file = parse(text);
  if (!file.definition) throw new Error(messages(file));
  return file.definition;
}

const functions = {
  check: (text) => messages(parse(text)),
  checkPath: (path) => messages(parse(undefined, path)),
  checkAction: (text) => messages(readActionFile({ source: "actions", file: "a.md", path: "a.md" }, Buffer.from(text))),

  async plan(text, attributes = {}, context = "{}") {
    const inputs = offlineInputs(JSON.parse(context), "");
    const { outcomes } = await planRun(define(text), caused(push(attributes)), vocabulary, inputs);
    return outcomes.map(({ outcome, reason }) => reason ?? outcome).join("\n");
  },

  route(text, attributes) {
    const matcher = createMatcher({ ...vocabulary, definitions: new Map([["a", define(text)]]) });
    return matcher.match(push(attributes)).length > 0 ? "a run" : "no run";
  },

  params: (text, given) => checkParams(define(text), given, NOW).errors.join("\n"),
  batch: (path) => readBatchFile(path),
  map: (typeFile, body) => normaliseDelivery({ source: "script", headers: {}, body }, typesWith(typeFile)).reason,
  parseData: (text, format) => void parseData(text, format, "it"),
  output: (text) => void outputOf(text),

  async read(variables, root, method, ...args) {
    await contextReader(loadSettings(variables, root))[method](...args);
  },

  /** Starts a receiver that stores nothing, and gives its address. */
  receive(variables) {
    const parts = { log: createLogger({ LOG_LEVEL: "silent" }), redact: String, whyNotReady: async () => [] };
    const routes = webhookRoutes({ eventTypes: () => builtInTypes, variables, publish: async () => {} });
    return createServer(parts, [routes]).listen({ host: "127.0.0.1", port: 0 });
  },
};

/** Any other error is a crash. */
const REFUSALS = ["UserError", "TrackerError", "AttemptFailure"];

process.on("disconnect", () => process.exit());
process.on("message", async ({ name, args }) => {
  let result: unknown;
  try {
    result = await functions[name](...args);
  } catch (error) {
    if (!REFUSALS.includes(error.name)) throw error;
    result = error.message;
  }
  process.send({ result, peakMib: process.resourceUsage().maxRSS / 1024 });
});
