/** Checks the token, sets up the webhook, and proves that the forge's deliveries reach the service. */
import { setTimeout as sleep } from "node:timers/promises";
import { listOf } from "../forges/replies.ts";
import { component, repoPath } from "../http/url.ts";
import { type Call, TrackerError } from "../sink.ts";
import { type Connector, type Finding, type Hook, type SavedHook, sampleReply, type Target } from "./connector.ts";
import { checkRights } from "./rights.ts";

/** The running service, as far as `connect` needs it. */
export interface Receiver {
  /** Sends it a signed delivery of our own, at the hook's address. The status, or null without an answer. */
  knock(): Promise<number | null>;
  /** Starts watching. The result gives the statuses of the forge's deliveries since then that gave no event. */
  watch(): Promise<() => Promise<number[]>>;
}

export interface Connection extends Call {
  connector: Connector;
  receiver: Receiver;
  /** `owner` or `owner/name`. */
  name: string;
  hook: Hook;
  /** How long the probe may take to arrive. */
  waitMs: number;
  /** Hears the webhook's path in the API, once it is set up. */
  onHook(path: string): Promise<void>;
}

const POLL_MS = 250;
/** What the service answers to a delivery that is signed properly and is no event. */
const ACCEPTED = [200, 422];

const WRONG_SECRET =
  "has another webhook secret than this command. Run the command in the service's folder, with the same settings.";

export async function connect(connection: Connection): Promise<Finding[]> {
  const { connector, receiver, hook } = connection;
  const findings: Finding[] = [];
  let step: Finding["step"] = "rights";
  try {
    const target = await findTarget(connection);
    findings.push(...(await checkRights(connector, target, connection)));

    step = "webhook";
    const answer = await receiver.knock();
    // Going on would put a wrong secret into a webhook that works.
    if (answer === 401) {
      return [
        ...findings,
        { step, status: "failed", message: `Nothing was changed: the service at ${hook.url} ${WRONG_SECRET}` },
      ];
    }
    const saved = await connector.saveHook(target, hook, connection);
    await connection.onHook(saved.path);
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

async function findTarget({ connector, name, signal }: Connection): Promise<Target> {
  const { api } = connector;
  const [owner = ""] = name.split("/");
  const target = (hooksPath: string, samples: Target["samples"]): Target => ({
    name,
    owner,
    hooksPath,
    samples: samples.filter(({ archived }) => !archived),
  });
  if (name.includes("/")) {
    return target(`${repoPath(name)}/hooks`, [await api.read(sampleReply, { path: repoPath(name), signal })]);
  }
  const isOrganisation = await connector.isOrganisation(owner, { signal });
  const path = `/${isOrganisation ? "orgs" : "users"}/${component(owner)}`;
  const samples = await api.read(listOf(sampleReply), {
    path: `${path}/repos`,
    query: api.server.shortList?.(50),
    signal,
  });
  return target(isOrganisation ? `${path}/hooks` : await connector.userHooksPath(owner, { signal }), samples);
}

async function prove(
  connection: Connection,
  target: Target,
  saved: SavedHook,
  answer: number | null,
): Promise<Omit<Finding, "step">> {
  const { connector, receiver, waitMs, signal } = connection;
  const hook = { ...connection.hook, ...saved };
  const forge = connector.api.server.name;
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
