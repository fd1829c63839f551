/** The storm's events: issues that are opened on the real Gitea and on the fake GitHub, whose hooks reach a load balancer. */
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fromGithub, githubIssue } from "../support/deliveries.ts";
import { gitea } from "../support/gitea.ts";
import { dice } from "./dice.ts";
import { LONGEST_STORY_MS, playStory, type Story } from "./waits.ts";

/** Passes each delivery to one receiver, and never tries another. Once `lossy`, it also drops some by itself. */
export async function startBalancer(seed: number) {
  const roll = dice(seed + 3);
  const repeats: Promise<unknown>[] = [];
  const seen: [path: string, headers: any, body: Buffer][] = [];

  async function pass(path: string, headers: any, body: Buffer) {
    const title = /"title": ?"((?:plain|keyed|wait|other) \d+)"/.exec(String(body))?.[1];
    const url = balancer.receivers[roll(2)] + path;
    const isDropped = balancer.lossy && roll(100) < (path.endsWith("gitea") ? 20 : 1);
    const signal = AbortSignal.timeout(10_000);
    const reply = isDropped ? null : await fetch(url, { method: "POST", headers, body, signal }).catch(() => null);
    await reply?.arrayBuffer().catch(() => {});
    if (title && reply?.status === 202) {
      if (/"action": ?"closed"/.test(String(body)))
        balancer.closings.set(title, balancer.closings.get(title) ?? Date.now());
      else if (balancer.lossy) balancer.acknowledged.add(title);
    }
    return reply?.status ?? 502;
  }

  const server = createServer(async (request, response) => {
    const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => name.startsWith("x-")));
    seen.push([request.url, headers, await buffer(request)]);
    const status = await pass(...seen.at(-1));
    // As when somebody replays an earlier delivery, which may be one that was lost.
    if (balancer.lossy && roll(4) === 0) repeats.push(pass(...seen[roll(seen.length)]));
    response.writeHead(status).end();
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const balancer = {
    url: `http://127.0.0.1:${(server.address() as any).port}`,
    receivers: [] as string[],
    lossy: false,
    /** The titles of the events for which a receiver answered 202 while it was lossy. */
    acknowledged: new Set<string>(),
    /** By title, when a receiver first answered 202 to the closing of an issue. */
    closings: new Map<string, number>(),
    async close() {
      await Promise.all(repeats);
      server.closeAllConnections();
      server.close();
    },
  };
  return balancer;
}

const KINDS = Object.entries({ plain: 4, keyed: 3, wait: 2, other: 11 }).flatMap(([kind, n]) => Array(n).fill(kind));

/** Gives each issue's title, and what was done with those that start a wait. */
export async function sendStream({ seed, events, seconds }, { github, repos }) {
  const roll = dice(seed);
  const pauseMs = (seconds * 1000) / events;
  const titles = Array.from({ length: events }, (_, n) => {
    const kind = KINDS[roll(KINDS.length)];
    return `${kind === "wait" && (events - n) * pauseMs < LONGEST_STORY_MS ? "plain" : kind} ${n}`;
  });
  const requests: Promise<unknown>[] = [];
  const stories: Promise<Story>[] = [];
  for (const [index, title] of titles.entries()) {
    const waits = title.startsWith("wait");
    const open =
      roll(100) < (waits ? 20 : 5)
        ? () => openOnGitea(repos.gitea[roll(repos.gitea.length)], title)
        : () => openOnGithub(github, repos.github[roll(repos.github.length)], { title, number: 100_000 + index });
    if (waits) stories.push(playStory(title, stories.length, open));
    else requests.push(open());
    await sleep(pauseMs);
  }
  await Promise.all(requests);
  return { titles, stories: await Promise.all(stories) };
}

async function openOnGitea(repo: string, title: string) {
  const { number, created_at } = await gitea().api("POST", `/repos/${repo}/issues`, { title });
  const close = () => gitea().api("PATCH", `/repos/${repo}/issues/${number}`, { state: "closed" });
  return { openedAt: Date.parse(created_at), close: async () => Date.parse((await close()).closed_at) };
}

async function openOnGithub(github, name: string, fields: object) {
  const repo = github.repo(name);
  const thisSecond = () => new Date(Math.floor(Date.now() / 1000) * 1000).toISOString();
  const created_at = thisSecond();
  async function announce(action: string, at: string) {
    const issue = githubIssue({ ...fields, created_at, updated_at: at, closed_at: action === "closed" ? at : null });
    const payload = JSON.parse(fromGithub("issues", { action, issue }).body);
    payload.repository.full_name = repo.full_name;
    await github.announce(repo, "issues", payload);
    return Date.parse(at);
  }
  return { openedAt: await announce("opened", created_at), close: () => announce("closed", thisSecond()) };
}
