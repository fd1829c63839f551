/** A tracker that follows docs/reference/rest-sink.md, in memory. */
import Fastify from "fastify";

/** A `minimal` one has only `POST /issues`, and answers with nothing but the number. */
export async function startFakeRest({ minimal = false } = {}) {
  const token = "rest-token-for-tests";
  const issues: any[] = [];
  const comments: any[] = [];
  const links = new Set<string>();
  const byKey = new Map<unknown, object>();
  const app = Fastify({ forceCloseConnections: true });

  app.addHook("onRequest", async (request, reply) => {
    if (request.headers.authorization !== `Bearer ${token}`) return reply.code(401).send({ message: "unknown token" });
  });

  function once(request: any, reply: any, make: () => object) {
    const key = request.headers["idempotency-key"];
    if (!key) return reply.code(400).send({ message: "no Idempotency-Key" });
    if (byKey.has(key)) return byKey.get(key);
    byKey.set(key, make());
    return reply.code(201).send(byKey.get(key));
  }

  function withIssue(handle: (issue: any, request: any, reply: any) => unknown) {
    return async (request: any, reply: any) => {
      const issue = issues.find(
        ({ repo, number }) => repo === request.query.repo && number === Number(request.params.number),
      );
      return issue
        ? ((await handle(issue, request, reply)) ?? reply.code(204).send())
        : reply.code(410).send({ message: "no such issue" });
    };
  }

  app.post("/issues", async (request: any, reply) =>
    once(request, reply, () => {
      const number = issues.length + 1;
      const issue = { ...request.body, number, url: `https://tracker.example/${number}`, state: "open" };
      issues.push(issue);
      return minimal ? { number } : issue;
    }),
  );

  if (!minimal) {
    const linkOf = (issue: any, { params }: any) => `${issue.number} ${params.kind} ${params.other}`;
    app.get(
      "/issues/:number",
      withIssue((issue) => issue),
    );
    app.patch(
      "/issues/:number",
      withIssue((issue, request) => Object.assign(issue, request.body)),
    );
    app.post(
      "/issues/:number/comments",
      withIssue((issue, request, reply) =>
        once(request, reply, () => {
          const comment = { id: byKey.size + 1, issue: issue.number, body: request.body.body };
          comments.push(comment);
          return comment;
        }),
      ),
    );
    app.delete(
      "/issues/:number/comments/:id",
      withIssue((_issue, request) => {
        const index = comments.findIndex(({ id }) => id === Number(request.params.id));
        if (index >= 0) comments.splice(index, 1);
      }),
    );
    app.put(
      "/issues/:number/links/:kind/:other",
      withIssue((issue, request) => void links.add(linkOf(issue, request))),
    );
    app.delete(
      "/issues/:number/links/:kind/:other",
      withIssue((issue, request) => void links.delete(linkOf(issue, request))),
    );
  }

  const url = await app.listen({ host: "127.0.0.1", port: 0 });
  return {
    url,
    token,
    /** The settings that point the service at this tracker. */
    settings: { ISSUE_SINK: "rest", ISSUE_CORE_URL: url, ISSUE_CORE_TOKEN: token },
    issues,
    comments,
    /** Each as `NUMBER KIND OTHER_NUMBER`. */
    links,
    close: () => app.close(),
  };
}
