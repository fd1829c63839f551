/**
 * Sends a seeded stream of events to two processes of each role while processes and servers are killed and the
 * trackers misbehave, and then counts the issues at the trackers. The seed fixes what is done, not how it interleaves.
 */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import getPort from "get-port";
import pRetry from "p-retry";
import { acquireServers } from "../../src/local-servers/index.ts";
import { servingState } from "../../src/local-servers/lifecycle/share.ts";
import { fence, markdown } from "../support/definitions.ts";
import { startFakeGitHub } from "../support/fake-github.ts";
import { type Fault, isCreation, startFaultProxy } from "../support/fault-proxy.ts";
import { gitea } from "../support/gitea.ts";
import { freshRepo, issuesIn } from "../support/gitea-issues.ts";
import { createInstance, type Instance } from "../support/instance.ts";
import { managedSettings } from "../support/managed-settings.ts";
import { dice } from "./dice.ts";
import { sendStream, startBalancer } from "./senders.ts";
import { countWaits, WAITING_DEFINITION } from "./waits.ts";

export interface Storm {
  seed: number;
  events: number;
  /** The stream is spread over this long. */
  seconds: number;
  /** How many times each role and each server is killed. */
  kills: number;
  /** Postgres forgets each recorded write, and the look for its marker finds nothing. It shows that the count can fail. */
  withoutLedger?: boolean;
}

const SERVERS = ["postgres", "nats", "temporal"];
const ROLES = ["ingest", "router", "worker"];
const DRAIN_SECONDS = 600;

const DEFINITION = markdown(
  "trigger: { type: event, event_type: [gitea.issue.opened, github.issue.opened] }\ngovernance: { max_tasks_per_hour: 100000 }",
  fence(
    "rule",
    'id: plain\ncondition: event.issue_title.startsWith("plain")\ntask: { title: "task {{ event.issue_title }}" }',
  ),
  fence(
    "rule",
    'id: keyed\ncondition: event.issue_title.startsWith("keyed")\ntask: { title: "task {{ event.issue_title }}", key: "{{ event.issue_number }}" }',
  ),
);

export async function runStorm(storm: Storm) {
  const folder = mkdtempSync(join(tmpdir(), "activity-faults-"));
  const servers = await acquireServers(managedSettings(folder), ["postgres", "nats", "temporal"], () => {});
  const trackers = await startTrackers(storm);
  const balancer = await startBalancer(storm.seed);
  const { databaseUrl: DATABASE_URL, natsUrl: NATS_URL, temporalAddress: TEMPORAL_ADDRESS } = servers;
  const instance = await createInstance({
    files: { "activity-definitions/storm.md": DEFINITION, "activity-definitions/waits.md": WAITING_DEFINITION },
    env: {
      ...trackers.settings,
      DATABASE_URL,
      NATS_URL,
      TEMPORAL_ADDRESS,
      TEMPORAL_NAMESPACE: "default",
      PUBLIC_URL: balancer.url,
      CATCH_UP_SECONDS: "10",
    },
  });
  try {
    await instance.json("sync-activity-definitions");
    if (storm.withoutLedger) await forgetWrites(instance);
    const processes = await Promise.all([...ROLES, ...ROLES].map((role) => startRole(instance, role)));
    balancer.receivers = processes.filter(({ role }) => role === "ingest").map(({ url }) => url);
    await Promise.all([instance.json("connect", "gitea", trackers.org), instance.json("connect", "github", "acme")]);
    // The second of the first contact is not caught up.
    await sleep(1000);

    balancer.lossy = true;
    trackers.misbehave();
    const [{ titles: sent, stories }] = await Promise.all([
      sendStream(storm, trackers),
      wreck(storm, processes, folder),
    ]);
    balancer.lossy = false;
    // A receiver that starts asks GitHub at once, and otherwise only every five minutes.
    balancer.receivers[0] = balancer.receivers[1];
    await hurryGitHub(instance);
    await processes[0].killAndRestart();
    const drainSeconds = await drain(instance, sent.length);

    const titles = (await trackers.titles()).filter((title) => title.startsWith("task "));
    const matching = sent.filter((title) => /^(plain|keyed)/.test(title));
    return {
      unacknowledged: sent.filter((title) => !balancer.acknowledged.has(title)).length,
      caughtUp: await instance.db.event.count({ where: { caught_up: true, echo_of: null } }),
      matching: matching.length,
      issues: titles.length,
      trackerFaults: trackers.faults(),
      drainSeconds,
      openRuns: await instance.db.activityRun.count({ where: { finished_at: null } }),
      lost: matching.filter((title) => !titles.includes(`task ${title}`)).length,
      duplicated: titles.length - new Set(titles).size,
      openWaits: await instance.db.ruleWait.count({ where: { status: "waiting" } }),
      waits: countWaits(stories, balancer.closings, titles),
    };
  } finally {
    await instance.remove();
    await Promise.all([trackers.close(), balancer.close()]);
    await servers.release();
    rmSync(folder, { recursive: true, force: true });
  }
}

async function forgetWrites({ db }: Instance) {
  await db.$executeRaw`
    CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN DELETE FROM tracker_writes WHERE id = NEW.id; RETURN NULL; END'`;
  await db.$executeRaw`CREATE TRIGGER forget AFTER UPDATE ON tracker_writes FOR EACH ROW EXECUTE FUNCTION forget()`;
}

/** A real Gitea and the fake GitHub, each behind a proxy that stalls, limits the rate, and fails before or after storing. */
async function startTrackers({ seed, withoutLedger }: Storm) {
  const github = Object.assign(await startFakeGitHub(), { remaining: Number.POSITIVE_INFINITY });
  const org = await gitea().freshOrg();
  const repos = {
    github: [0, 1, 2, 3].map((index) => github.addRepo(`acme/app-${index}`).full_name),
    gitea: [await freshRepo(org), await freshRepo(org)],
  };
  const proxies = [await startFaultProxy(gitea().url), await startFaultProxy(github.url)];
  const roll = dice(seed + 1);
  const odds: [Fault, number][] = [
    ["store-then-500", 5],
    ["store-then-drop", 5],
    ["fail", 1],
    ["hold", 1],
    ["rate-limit", 1],
  ];
  const wheel = odds.flatMap(([fault, percent]) => Array<Fault>(percent).fill(fault));
  let faults = 0;
  let misbehaving = false;
  for (const proxy of proxies) {
    proxy.decide = (request) => {
      if (!misbehaving) return "pass";
      if (withoutLedger && request.method === "GET" && request.path.endsWith("/issues"))
        return { status: 200, body: [] };
      const fault = isCreation(request) ? wheel[roll(100)] : undefined;
      if (fault) faults += 1;
      return fault ?? "pass";
    };
  }
  // A stall lasts up to 25 s: past the time-out, and within the settling time after it.
  const stalls = setInterval(() => Promise.allSettled(proxies.map((proxy) => proxy.release())), 25_000);

  return {
    github,
    org,
    repos,
    settings: {
      ...{ ISSUE_SINK: "gitea,github", TRACKER_SETTLE_SECONDS: "30" },
      ...{
        GITEA_URL: proxies[0].url,
        GITEA_TOKEN: gitea().token,
        GITHUB_API_URL: proxies[1].url,
        GITHUB_TOKEN: github.token,
      },
    },
    faults: () => faults,
    misbehave() {
      misbehaving = true;
    },
    async titles(): Promise<string[]> {
      await Promise.allSettled(proxies.map((proxy) => proxy.release()));
      const issues = [...github.repos.map((repo) => repo.issues), ...(await Promise.all(repos.gitea.map(issuesIn)))];
      return issues.flat().map((issue) => issue.title);
    },
    async close() {
      clearInterval(stalls);
      await Promise.all([github.close(), ...proxies.map((proxy) => proxy.close())]);
    },
  };
}

async function startRole(instance: Instance, role: string) {
  const port = await getPort();
  const start = () => pRetry(() => instance.start(["--roles", role], { PORT: String(port) }), { minTimeout: 500 });
  let running = start();
  await running;
  return {
    role,
    url: `http://127.0.0.1:${port}`,
    /** Resolves once it is back. */
    killAndRestart() {
      running = running.then((process) => process.stop("SIGKILL")).then(start);
      return running;
    },
  };
}

/** A killed server is started again by the code that manages local servers. */
async function wreck(storm: Storm, processes: Awaited<ReturnType<typeof startRole>>[], folder: string) {
  const roll = dice(storm.seed + 2);
  const victims = Array.from({ length: storm.kills }, () => [...ROLES, ...SERVERS]).flat();
  const pause = (storm.seconds * 1000) / (victims.length + 1);
  const restarts: Promise<unknown>[] = [];
  while (victims.length > 0) {
    await sleep(pause);
    const [victim] = victims.splice(roll(victims.length), 1);
    if (ROLES.includes(victim)) {
      restarts.push(processes.filter(({ role }) => role === victim)[roll(2)].killAndRestart());
      continue;
    }
    const serving = () => servingState(join(folder, victim)) ?? Promise.reject(new Error(`${victim} is not back`));
    process.kill((await pRetry(serving, { retries: 600, factor: 1, minTimeout: 200 })).process.pid, "SIGKILL");
  }
  await Promise.all(restarts);
}

/** Cuts short the pauses of minutes between requests for failed deliveries. Postgres may have just been killed. */
function hurryGitHub({ db }: Instance) {
  return pRetry(
    async () => {
      await db.missedDelivery.updateMany({ where: { ask_at: { not: null } }, data: { ask_at: new Date() } });
      await db.watchedHook.updateMany({ data: { taken_at: null } });
    },
    { retries: 600, factor: 1, minTimeout: 200 },
  );
}

/** Gives the seconds that it took. It gives up quietly, since whatever is missing by then shows in the count. */
async function drain(instance: Instance, events: number) {
  const { db } = instance;
  const start = Date.now();
  let hurried = 0;
  const seconds = () => Math.round((Date.now() - start) / 1000);
  while (seconds() < DRAIN_SECONDS) {
    const stored = await db.$queryRaw<any[]>`
      SELECT count(DISTINCT attributes->>'issue_title')::int FROM events
      WHERE type LIKE '%.opened' AND attributes->>'issue_title' NOT LIKE 'task %'`.catch(() => []);
    // In one statement, since a run can give way to a wait and a wait to a run.
    const open = await db.$queryRaw<any[]>`
      SELECT 1 FROM activity_runs WHERE finished_at IS NULL UNION SELECT 1 FROM rule_waits WHERE status = 'waiting'`.catch(
      () => null,
    );
    if (stored[0]?.count === events && open?.length === 0) break;
    if (seconds() > hurried + 120) {
      hurried = seconds();
      await hurryGitHub(instance);
    }
    await sleep(1000);
  }
  return seconds();
}
