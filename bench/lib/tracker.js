import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** A task with this title gets a 422. */
export const REFUSED_TITLE = "Refused";

/** The required part of docs/reference/rest-sink.md, in memory. `issues` has `{ task, at }` for each one stored. */
export async function startTracker(lab) {
  const issues = [];
  const numbers = new Map();

  async function answer(request) {
    if (request.method !== "POST" || request.url !== "/issues") return [404, { message: "not implemented" }];
    const { repo, title } = await json(request);
    const key = request.headers["idempotency-key"];
    if (!key || title === REFUSED_TITLE) return [422, { message: "refused" }];
    if (numbers.has(key)) return [200, { number: numbers.get(key) }];
    numbers.set(key, issues.push({ task: `${repo}: ${title}`, at: performance.now() }));
    return [201, { number: issues.length }];
  }

  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const [status, body] = await answer(request).catch((error) => [400, { message: error.message }]);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  lab.defer(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, issues };
}
