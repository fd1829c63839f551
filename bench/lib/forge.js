import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const OWNER = "acme";
const ACCOUNT = { login: "bot" };
const STALE = { id: 1, name: "stale" };
const DAY = 86_400_000;

/**
 * As much of Gitea's API as a sweep of issues uses, in memory. `fill` gives the organisation its repositories, of which
 * every other one is private. Each has a recent issue, and `found` of them also have one that the sweep has to act on.
 */
export async function startForge(lab) {
  const forge = { requests: 0, unknown: new Set(), repos: new Map(), issues: [] };
  let lastId = 0;

  forge.fill = (size, found) => {
    const names = Array.from({ length: size }, (_, index) => `${OWNER}/repo-${index}`);
    const repo = (full_name, id) => ({ id, full_name, owner: { login: OWNER }, private: id % 2 === 1, topics: [] });
    forge.repos = new Map(names.map((name, index) => [name, repo(name, index)]));
    forge.issues = names.map((name) => issue(name, 1));
    for (let index = 0; index < found; index++) {
      const name = names[Math.min(Math.floor((index * size) / found) + (index % 2), size - 1)];
      const [warned, replied] = [index % 4 >= 2, index % 8 >= 6];
      const warning = comment(`Reply. <!-- activity-core:${"0".repeat(32)} -->`);
      const comments = warned ? [warning, ...(replied ? [comment("Still here")] : [])] : [];
      const expected = warned ? (replied ? "forgiven" : "closed") : "warned";
      forge.issues.push({ ...issue(name, 90), labels: warned ? [STALE] : [], comments, expected });
    }
    forge.requests = 0;
  };

  function issue(repo, days) {
    const [number, time] = [++lastId, new Date(Date.now() - days * DAY).toISOString()];
    const html_url = `http://forge.example/${repo}/issues/${number}`;
    const texts = { title: `Issue ${number}`, body: "Steps to reproduce. ".repeat(50) };
    return {
      repo,
      number,
      html_url,
      ...texts,
      state: "open",
      labels: [],
      comments: [],
      created_at: time,
      updated_at: time,
    };
  }

  function comment(body) {
    return { id: ++lastId, body, user: ACCOUNT, created_at: new Date().toISOString() };
  }

  function search(query) {
    const [before, labels] = [query.get("before"), query.get("labels")?.split(",")];
    return forge.issues.filter(
      (one) =>
        one.state === query.get("state") &&
        (!before || Date.parse(one.updated_at) <= Date.parse(before)) &&
        (!labels || one.labels.some(({ name }) => labels.includes(name))),
    );
  }

  /** Undefined for what it does not have. */
  function answer(method, path, query, body) {
    if (path === "/user") return ACCOUNT;
    if (path === `/users/${OWNER}` || path === `/orgs/${OWNER}`) return { login: OWNER };
    if (path === `/orgs/${OWNER}/repos`) return [...forge.repos.values()];
    if (path === `/orgs/${OWNER}/labels`) return [STALE];
    if (path === "/repos/issues/search") return search(query);
    const [, repo, rest] = /^\/repos\/([^/]+\/[^/]+)(.*)/.exec(path) ?? [];
    if (rest === "") return forge.repos.get(repo);
    if (rest === "/labels") return [];
    const [, number, below] = /^\/issues\/(\d+)(.*)/.exec(rest) ?? [];
    const one = forge.issues.find((candidate) => candidate.number === Number(number));
    return {
      "GET ": () => one,
      "PATCH ": () => Object.assign(one, body),
      "GET /comments": () => one.comments,
      "POST /comments": () => one.comments[one.comments.push(comment(body.body)) - 1],
      "GET /labels": () => one.labels,
      "POST /labels": () => Object.assign(one, { labels: [STALE] }).labels,
      [`DELETE /labels/${STALE.id}`]: () => Object.assign(one, { labels: [] }).labels,
    }[`${method} ${below}`]?.();
  }

  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    forge.requests += 1;
    const { pathname, searchParams: query } = new URL(request.url, "http://forge.example");
    const body = JSON.parse((await text(request)) || "null");
    // Only a private repository is asked without a token, to learn whether its issues are open to all.
    const found = request.headers.authorization
      ? answer(request.method, pathname.replace("/api/v1", ""), query, body)
      : null;
    if (found === undefined) forge.unknown.add(`${request.method} ${pathname}`);
    const [page, limit] = [Number(query.get("page") ?? 1), Number(query.get("limit") ?? 50)];
    const isList = Array.isArray(found);
    const status = found ? (request.method === "GET" ? 200 : 201) : 404;
    response.writeHead(status, {
      "content-type": "application/json",
      ...(isList && { "x-total-count": found.length }),
    });
    response.end(JSON.stringify(isList ? found.slice((page - 1) * limit, page * limit) : (found ?? {})));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  lab.defer(() => server.close().closeAllConnections());
  return Object.assign(forge, { url: `http://127.0.0.1:${server.address().port}` });
}
