/** The storm's events: issues that are opened on the real Gitea and on the fake GitHub, whose hooks reach a load balancer. */
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fromGithub, githubIssue } from "../support/deliveries.ts";
import { gitea } from "../support/gitea.ts";
import { dice } from "./dice.ts";

/** Passes each delivery to one receiver, and never tries another. Once `lossy`, it also drops some by itself. */
export async function startBalancer(seed: number) {
  const roll = dice(seed + 3);
  const repeats: Promise<unknown>[] = [];
  const seen: [path: string, headers: any, body: Buffer][] = [];

  async function pass(path: string, headers: any, body: Buffer) {
    const title = /"title": ?"((?:plain|keyed|other) \d+)"/.exec(String(body))?.[1];
    const url = balancer.receivers[roll(2)] + path;
    const isDropped = balancer.lossy && roll(100) < (path.endsWith("gitea") ? 20 : 1);
    const signal = AbortSignal.timeout(10_000);
    const reply = isDropped ? null : await fetch(url, { method: "POST", headers, body, signal }).catch(() => null);
    await reply?.arrayBuffer().catch(() => {});
    if (title && reply?.status === 202 && balancer.lossy) balancer.acknowledged.add(title);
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
    async close() {
      await Promise.all(repeats);
      server.closeAllConnections();
      server.close();
    },
  };
  return balancer;
}

/** Gives each event's title. */
export async function sendStream({ seed, events, seconds }, { github, repos }) {
  const roll = dice(seed);
  const titles = Array.from({ length: events }, (_, n) => `${["plain", "keyed", "other", "other"][roll(4)]} ${n}`);
  const requests: Promise<unknown>[] = [];
  for (const [index, title] of titles.entries()) {
    if (roll(100) < 6) {
      requests.push(gitea().api("POST", `/repos/${repos.gitea[roll(repos.gitea.length)]}/issues`, { title }));
    } else {
      const repo = github.repo(repos.github[roll(repos.github.length)]);
      const issue = githubIssue({ title, number: 100_000 + index });
      const payload = JSON.parse(fromGithub("issues", { action: "opened", issue }).body);
      payload.repository.full_name = repo.full_name;
      requests.push(github.announce(repo, "issues", payload));
    }
    await sleep((seconds * 1000) / events);
  }
  await Promise.all(requests);
  return titles;
}
