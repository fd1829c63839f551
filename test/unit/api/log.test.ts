import fc from "fast-check";
import { expect, test } from "vitest";
import { createLogger, type Logger } from "../../../src/telemetry/log.ts";

function logged(variables: Record<string, string>, write: (log: Logger) => void) {
  const lines: string[] = [];
  write(createLogger({ LOG_LEVEL: "info", variables }, { write: (text) => void lines.push(text) }));
  return JSON.parse(lines[0]);
}

test("a line is JSON with a level's name, a time and its fields", () => {
  expect(logged({}, (log) => log.warn({ run: "r1", event: "e1" }, "Hello"))).toEqual({
    level: "warn",
    time: expect.stringMatching(/^\d{4}-.*Z$/),
    run: "r1",
    event: "e1",
    msg: "Hello",
  });
});

test("an error keeps its causes, and loses its secrets and the request that it carries", () => {
  const variables = { DATABASE_URL: "postgresql://me:p%40ss-of-postgres@db/x", GITEA_TOKEN: "token-of-gitea" };
  const cause = new Error(
    `${variables.DATABASE_URL} refused p@ss-of-postgres, as did nats://a:b@bus and token-of-gitea`,
  );
  const error = Object.assign(new Error("Failed", { cause }), { code: "E1", request: { body: "private text" } });
  const { err } = logged(variables, (log) => log.error({ err: error }, "A fault"));
  expect(err).toEqual({
    type: "Error",
    code: "E1",
    message: "Failed: postgresql://[hidden]@db/x refused [hidden], as did nats://[hidden]@bus and [hidden]",
    stack: expect.not.stringMatching(/ss-of-postgres|token-of-gitea/),
  });
});

test.each([
  [`named acn_${"a".repeat(64)}`, "named [hidden]"],
  ["Authorization: Bearer ghs_madeAtRunTime0123456789", "Authorization: Bearer [hidden]"],
  ["postgres://db/x?user=me&password=pw&ssl=1", "postgres://db/x?user=me&password=[hidden]&ssl=1"],
  ["https://git.example/acme/app by ana@example.com", "https://git.example/acme/app by ana@example.com"],
  ["activity-core may use 10000000 tokens", "activity-core may use 10000000 tokens"],
])("%s is logged as %s", (text, shown) => {
  const variables = { DATABASE_URL: "postgres://activity:activity@db/x", LLM_TOKENS_PER_CALL: "10000000" };
  expect(logged(variables, (log) => log.info(text)).msg).toBe(shown);
});

test("a chat webhook's address is a secret, also in part", () => {
  const path = "/services/T0001/B0001/abcdefgh";
  const write = (log: Logger) => log.info(`https://chat.example${path} and ${path}`);
  expect(logged({ NOTIFY_URL_OPS: `https://chat.example${path}` }, write).msg).toBe("[hidden] and [hidden]");
});

test("no secret is logged, and the line stays JSON", () => {
  const names = fc.constantFrom("WEBHOOK_SECRET_CI_PREVIOUS", "LLM_API_KEY", "ISSUE_CORE_TOKEN", "SMTP_PASSWORD");
  fc.assert(
    fc.property(names, fc.string({ minLength: 8, unit: "grapheme-ascii" }), (name, secret) => {
      const line = logged({ [name]: secret }, (log) => log.info({ nested: { text: `→${secret}←` } }, "Hello"));
      expect(line.nested.text).toBe("→[hidden]←");
    }),
    { seed: 1, numRuns: 300 },
  );
});
