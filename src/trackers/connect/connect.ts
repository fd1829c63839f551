/** Checks the token, sets up the webhook, and proves that the forge's deliveries reach the service. */

import { setTimeout as sleep } from "node:timers/promises";
import type { Finding } from "../../common/finding.ts";
import type { Queries } from "../../store/database.ts";
import { type Call, TrackerError } from "../sink.ts";
import type { Connector, Hook, SavedHook, StepFinding } from "./connector.ts";

/** The running service, as far as `connect` needs it. */
export interface Receiver {
  /** Sends it a signed delivery of our own, at the hook's address. The status, or null without an answer. */
  probe(): Promise<number | null>;
  /** Starts watching. The result gives the statuses of the forge's deliveries since then that gave no event. */
  watch(): Promise<() => Promise<number[]>>;
}

export interface Connection extends Call {
  db: Queries;
  /** The forge's name for messages. */
  title: string;
  connector: Connector;
  receiver: Receiver;
  /** `owner` or `owner/name`. */
  name: string;
  hook: Hook;
  /** How long the probe may take to arrive. */
  waitMs: number;
}

const POLL_MS = 250;
/** What the service answers to a delivery that is signed properly and is no event. */
const ACCEPTED = [200, 422];

const WRONG_SECRET =
  "has another webhook secret than this command. Run the command in the service's folder, with the same settings.";

export async function connect(connection: Connection): Promise<StepFinding[]> {
  const { connector, receiver, hook } = connection;
  const findings: StepFinding[] = [];
  let step: StepFinding["step"] = "rights";
  try {
    const target = await connector.findTarget(connection.name, connection);
    findings.push(...(await connector.checkRights(target, connection)));

    step = "webhook";
    const answer = await receiver.probe();
    // Going on would put a wrong secret into a webhook that works.
    if (answer === 401) {
      const message = `Nothing was changed: the service at ${hook.url} ${WRONG_SECRET}`;
      return [...findings, { step, status: "failed", message }];
    }
    const saved = await connector.saveHook(target, hook, connection);
    await connector.watch(connection.db, connection.name, saved);
    const message = `${saved.created ? "Created" : "Updated"} the webhook of ${saved.owner}: ${hook.url}`;
    findings.push({ step, status: "ok", message });
    for (const message of saved.warnings) findings.push({ step, status: "warning", message });

    step = "delivery";
    findings.push({ step, ...(await prove(connection, target, saved, answer)) });
  } catch (error) {
    if (!(error instanceof TrackerError)) throw error;
    findings.push({ step, status: "failed", message: error.message });
  }
  return findings;
}

/** Removes the webhook that `connect` has set up, and ends catch-up even if that fails. */
export async function disconnect({ connector, db, name, hook: { url }, signal }: Connection): Promise<StepFinding[]> {
  const findings: StepFinding[] = [];
  const step = "webhook";
  try {
    const removed = await connector.removeHooks(name, url, { signal });
    const message = removed > 0 ? `Removed the webhook of ${name}: ${url}` : `${name} has no webhook to ${url}.`;
    findings.push({ step, status: "ok", message });
  } catch (error) {
    if (!(error instanceof TrackerError)) throw error;
    findings.push({ step, status: "failed", message: `The webhook was not removed. ${error.message}` });
  }
  const message = `What is missed in ${name} is no longer caught up, until it sends a webhook or is connected again.`;
  if ((await connector.unwatch(db, name)) > 0) findings.push({ step, status: "ok", message });
  return findings;
}

async function prove(
  connection: Connection,
  target: unknown,
  saved: SavedHook,
  answer: number | null,
): Promise<Finding> {
  const { connector, title: forge, receiver, waitMs, signal } = connection;
  const hook = { ...connection.hook, ...saved };
  const arrived = await receiver.watch();
  const isProof = (statuses: number[]): boolean => statuses.some((status) => ACCEPTED.includes(status));

  async function arrival(): Promise<number[]> {
    const deadline = Date.now() + waitMs;
    for (;;) {
      const statuses = await arrived();
      if (isProof(statuses) || Date.now() >= deadline || signal.aborted) return statuses;
      await sleep(POLL_MS);
    }
  }

  const statuses = await connector.sendProbe(target, hook, arrival, connection);
  if (!statuses) {
    const message = `${forge} has no way to try this webhook. Cause an event, and look for it with \`activity-core events\`.`;
    return { status: "warning", message };
  }
  if (isProof(statuses)) return { status: "ok", message: `A signed delivery from ${forge} arrived at the service.` };
  if (signal.aborted) return { status: "failed", message: "Stopped before a delivery arrived." };
  if (statuses.includes(401))
    return { status: "failed", message: `A delivery arrived, but the service ${WRONG_SECRET}` };
  if (statuses.length > 0) {
    const message = `A delivery arrived, but the service answered ${statuses[0]}. \`activity-core deliveries\` says why.`;
    return { status: "failed", message };
  }
  const causes = [`No delivery from ${forge} arrived within ${waitMs / 1000} s.`];
  if (!ACCEPTED.includes(answer ?? 0)) {
    causes.push(
      `From this machine, ${hook.url} ${answer ? `answers ${answer}` : "does not answer"}: start the service, or correct PUBLIC_URL.`,
    );
  }
  causes.push(await connector.explainSilence(target, hook, connection));
  return { status: "failed", message: causes.join(" ") };
}
