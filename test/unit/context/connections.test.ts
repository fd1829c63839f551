import fc from "fast-check";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { routeOf } from "../../../src/fetching/routes.ts";
import { rehearse } from "../../../src/language/testing/rehearse.ts";
import { readWorkspace } from "../../../src/language/workspace.ts";
import { checkHttpSources } from "../../../src/operations/doctor/http-sources.ts";
import { createRedactor } from "../../../src/telemetry/redact.ts";
import { contextReader } from "../../../src/worker/context/reader.ts";
import { manualDefinition, startReceiver } from "../../support/actions.ts";
import { folderWith, settingsAt } from "../../support/definitions.ts";

const [service, other] = await Promise.all([startReceiver(), startReceiver()]);
afterAll(() => Promise.all([service.close(), other.close()]));
beforeEach(service.reset);

const [TOKEN, IN_PATH, IN_QUERY] = ["open-sesame", "T0KEN9in8the7path", "query+key/1"];
const SECRETS = /open-sesame|T0KEN9|query(\+|%2B)key/;
const BASE = `/api/${IN_PATH}`;
const QUERY = `key=${encodeURIComponent(IN_QUERY)}`;
const VARIABLES = {
  CONNECTION_MY_CRM_URL: `${service.url}${BASE}?${QUERY}`,
  CONNECTION_MY_CRM_HEADERS: JSON.stringify({ Authorization: `Bearer ${TOKEN}`, Accept: "application/vnd.crm+json" }),
  HTTP_ALLOWED_HOSTS: "127.0.0.1",
};
const settingsWith = (variables: object = VARIABLES) => loadSettings({ ...variables }, folderWith({}));

function get(keys: object, variables?: object) {
  const request = { name: "c", type: "http", connection: "my-crm", timeout: 30_000, ...keys };
  return contextReader(settingsWith(variables)).fetchContext(request);
}

describe("the settings", () => {
  test.each([`'{"X-Key": "a#b"}'`, '{"X-Key": "a#b"}'.replace("#", "\\u0023")])(
    "are read from .env as %s",
    async (headers) => {
      const root = folderWith({ ".env": `CONNECTION_A_URL=${service.url}\r\nCONNECTION_A_HEADERS=${headers}\r\n` });
      await contextReader(loadSettings({}, root)).fetchContext({
        name: "c",
        type: "http",
        connection: "A",
        timeout: 30_000,
      });
      expect(service.requests).toMatchObject([{ url: "/", headers: { "x-key": "a#b" } }]);
    },
  );

  test.each([
    ["HEADERS", `Authorization: ${TOKEN}`, "must be a JSON object"],
    ["HEADERS", `["${TOKEN}"]`, "must be a JSON object"],
    ["HEADERS", `{"a": ["${TOKEN}"]}`, "must be a JSON object"],
    ["HEADERS", `{"a": "${TOKEN}\\nb"}`, "has a name or a value"],
    ["HEADERS", `{"Bearer ${TOKEN}": ""}`, "has a name or a value"],
    ["URL", `crm.example.com/${TOKEN}`, "must be an http"],
    ["URL", "", "must be set"],
  ])("%s=%s fails only its own connection, without being shown", async (suffix, value, reason) => {
    const variables = { ...VARIABLES, CONNECTION_B_URL: service.url, [`CONNECTION_MY_CRM_${suffix}`]: value };
    const { message } = await get({}, variables).catch((error) => error);
    expect(message).toContain(`CONNECTION_MY_CRM_${suffix} ${reason}`);
    expect(message).not.toMatch(SECRETS);
    await get({ connection: "b" }, variables);
    expect(service.requests).toHaveLength(1);
  });

  test("may have a login in the address", async () => {
    await get({}, { CONNECTION_MY_CRM_URL: service.url.replace("//", "//me:p%40ss@") });
    expect(service.requests[0].headers.authorization).toBe(`Basic ${btoa("me:p@ss")}`);
  });
});

describe("a path", () => {
  test.each([
    [null, `${BASE}?${QUERY}`],
    ["?a=1", `${BASE}?${QUERY}&a=1`],
    ["users", `${BASE}/users?${QUERY}`],
    ["/users/?q=a,b%20c&k%65y=mine", `${BASE}/users/?${QUERY}&q=a,b%20c`],
    ["projects/acme%2Fapp/v1..v2?from=../x", `${BASE}/projects/acme%2Fapp/v1..v2?${QUERY}&from=../x`],
  ])("%s is added to the connection's address", async (path, url) => {
    await get({ path });
    const headers = { authorization: `Bearer ${TOKEN}`, accept: "application/vnd.crm+json" };
    expect(service.requests).toMatchObject([{ url, headers }]);
  });

  const LEAVING = ["..", "a/../../b", "%2e%2E/b", "..%2Fb", "%252e%252e%252fb", "..;/b", ".\t./b", "..\\b", "%5Cb"];
  test.each([...LEAVING, `${other.url}/b`, other.url.slice(5)])("%j is refused", async (path) => {
    await expect(get({ path })).rejects.toThrow(/^the path for the connection my-crm (has|names)/);
    expect([...service.requests, ...other.requests]).toEqual([]);
  });

  test("of any pieces stays under the address, however often it is decoded", () => {
    const settings = settingsWith();
    const pieces = fc.constantFrom(..."/ / . .. %2e %2f %25 2e \\ %5c @ : ? # a http: ;".split(" "), " ", "\n");
    fc.assert(
      fc.property(fc.string({ unit: pieces, maxLength: 8 }), (path) => {
        let first: URL;
        try {
          first = routeOf({ connection: "my-crm", path }, settings).first;
        } catch (error) {
          return error.name === "UserError";
        }
        const decoded = new URL(first.origin + unescape(unescape(first.pathname)));
        return `${decoded.origin}${decoded.pathname}/`.startsWith(`${service.url}${BASE}/`);
      }),
      { seed: 1, numRuns: 3000 },
    );
  });

  test.each([`${other.url}${BASE}/a`, "/admin", `${BASE}-2/a`, `${BASE}/..%2Fadmin`])(
    "neither a redirect nor a next page leads to %s",
    async (address) => {
      for (const answer of [
        { status: 302, headers: { location: address } },
        { headers: { link: `<${address}>; rel=next` } },
      ]) {
        service.answer = () => answer;
        await expect(get({ path: "a", pages: "link" })).rejects.toThrow("is outside CONNECTION_MY_CRM_URL");
      }
      expect([service.requests.length, other.requests.length]).toEqual([2, 0]);
    },
  );

  test("may be redirected within the connection", async () => {
    service.answer = ({ url }) => (url.includes("old") ? { status: 301, headers: { location: "new" } } : { body: [1] });
    expect(await get({ path: "old" })).toEqual([1]);
    expect(service.requests[1]).toMatchObject({
      url: `${BASE}/new?${QUERY}`,
      headers: { authorization: `Bearer ${TOKEN}` },
    });
  });
});

describe("a secret", () => {
  const echo = ({ url, headers }) => `${headers.authorization} ${headers.authorization.slice(7)} ${url}`;

  test.each([
    ["json", 401, echo, /^a at the connection my-crm answered 401$/],
    ["json", 200, echo, "not valid JSON"],
    ["yaml", 200, () => `a: *${TOKEN}`, "[hidden]"],
    ["feed", 200, echo, "not a valid RSS"],
  ])("is in no error of %s with %i", async (parse, status, body, expected) => {
    service.answer = (request) => ({ status, body: body(request) });
    const error = await get({ path: "a", parse }).catch((error) => error);
    expect(error.message).toMatch(expected);
    expect(error.stack).not.toMatch(SECRETS);
  });

  test("is taken out of a reply and of the log, and other parts of the settings are not", async () => {
    service.answer = (request) => ({ body: { said: echo(request), type: request.headers.accept } });
    const said = "[hidden] [hidden] /api/[hidden]?key=[hidden]";
    expect(await get({})).toEqual({ said, type: "application/vnd.crm+json" });
    expect(createRedactor(VARIABLES)(echo(service.requests[0]))).toBe(said);
    service.answer = () => ({ body: { created_at: "opentelemetry-go-v2" } });
    const plain = { CONNECTION_MY_CRM_URL: `${service.url}/opentelemetry-go-v2?sort=created_at` };
    expect(await get({}, plain)).toEqual({ created_at: "opentelemetry-go-v2" });
  });
});

describe("pages", () => {
  const pageOf = ({ url }) => Number(/page=(\d+)/.exec(url)?.[1] ?? 1);
  const next = (page) => ({ link: `<?page=1>; rel="first"; title="a, b", <?page=${page}>; REL="next last"` });

  test("are joined to the end, also after an empty one", async () => {
    const bodies = [[1, [2]], [], { total: 1 }, [3]];
    service.answer = (request) => ({
      body: bodies[pageOf(request) - 1],
      headers: pageOf(request) < 4 ? next(pageOf(request) + 1) : {},
    });
    expect(await get({ path: "a", pages: "link" })).toEqual([1, [2], { total: 1 }, 3]);
    expect(service.requests[3].url).toBe(`${BASE}/a?${QUERY}&page=4`);
    expect(await get({ connection: null, url: service.url, pages: "link" })).toHaveLength(4);
    expect(await get({ path: "a" })).toEqual([1, [2]]);
  });

  test.each([
    ["go in a circle", (page) => ({ headers: next((page % 3) + 1) })],
    ["more than 20 MiB", (page) => ({ headers: next(page + 1), body: " ".repeat(5_000_000) })],
    ["answered 500", (page) => ({ headers: next(page + 1), status: page < 3 ? 200 : 500 })],
    ["Link header that cannot be read", () => ({ headers: { link: "next" } })],
  ])("fail whole: %s", async (message, answer) => {
    service.answer = (request) => answer(pageOf(request));
    await expect(get({ pages: "link" })).rejects.toThrow(message);
    expect(service.requests.length).toBeLessThan(6);
  });
});

describe("in a definition", () => {
  function project(keys: object, { folder = "activity-definitions", entry = "", title = "{{ context.c }}" } = {}) {
    const head = { context_sources: [{ name: "c", type: "http", ...keys }] };
    const root = folderWith({
      [`${folder}/d.md`]: manualDefinition({ task: { repo: "acme/app", title } }, head),
      ...(entry && { "policy.yaml": `sources: { ${folder}: { ${entry} } }` }),
    });
    const { catalogue, problems } = readWorkspace(settingsAt(root, folder));
    const cause = { kind: "manual", now: "2027-01-04T09:00:00Z", params: {} };
    const play = () => rehearse(catalogue.definitions.get("d"), cause, catalogue, contextReader(settingsWith()));
    return { problems: problems.map(({ message }) => message).join("\n"), play, definitions: catalogue.definitions };
  }

  test.each([
    [{}, '"url" is required'],
    [{ url: service.url, connection: "a" }, "has its own address"],
    [{ url: service.url, path: "a" }, 'goes with "connection"'],
    [{ connection: "{{ now }}" }, "NAME of CONNECTION_"],
    [{ connection: "a", path: "{{ now }}/../.." }, "could leave"],
    [{ connection: "a", parse: "text", pages: "link" }, "cannot be joined"],
  ])("check refuses %j", (keys, message) => {
    expect(project(keys).problems).toContain(message);
  });

  test("check knows the fields of a feed", () => {
    const problemsOf = (title) => project({ url: service.url, parse: "feed" }, { title }).problems;
    expect(problemsOf("{{ context.c.filter(e, e.published_at > now).map(e, e.title) }}")).toBe("");
    expect(problemsOf("{{ context.c[0].link }}")).toContain("link");
  });

  test("a value from {{ }} stays inside its part of the path", async () => {
    await project({ connection: "my-crm", path: "users/{{ 'a/b?key=c#' }}" }).play();
    for (const value of ["'.' + '.'", "'../x'", "'%2e%2e'"]) {
      const { rules } = await project({ connection: "my-crm", path: `users/{{ ${value} }}` }).play();
      expect(rules[0].outcome).toBe("rule_eval_error");
    }
    expect(service.requests.map(({ url }) => url)).toEqual([`${BASE}/users/a%2Fb%3Fkey%3Dc%23?${QUERY}`]);
  });

  test.each([
    ["activity-definitions", "", true],
    ["activity-definitions", "connections: []", false],
    ["activity-definitions", 'connections: ["*", "!MY_CRM"]', false],
    ["team", "", false],
    ["team", "connections: [billing]", false],
    ["team", "connections: [MY_CRM]", true],
  ])("%s with the policy {%s} may use it: %s", async (folder, entry, isAllowed) => {
    const { problems, play } = project({ connection: "my-crm" }, { folder, entry });
    const refusal = isAllowed ? /^$/ : /does not let .* use the connection my-crm; .* "connections"/;
    expect(problems).toMatch(refusal);
    expect((await play()).rules[0].reason ?? "").toMatch(refusal);
    expect(service.requests).toHaveLength(isAllowed ? 1 : 0);
  });

  test("what it answers counts as private", async () => {
    const refusalsOf = async (keys, entry = "") => (await project(keys, { entry }).play()).refusals;
    expect(await refusalsOf({ connection: "my-crm" })).toMatchObject([
      {
        reason: expect.stringContaining("read from the connection my-crm, which is private"),
        unless_private: "acme/app",
      },
    ]);
    expect(await refusalsOf({ connection: "my-crm" }, "private_to_public: [acme/app]")).toEqual([]);
    expect(await refusalsOf({ url: service.url })).toEqual([]);
  });

  test.each([
    [{ connection: "my-crm", path: "{{ now }}" }, "ok", /./],
    [{ connection: "billing" }, "failed", /^d: the connection billing is not set up.*CONNECTION_BILLING_URL/],
    [{ url: "https://status.invalid/{{ now }}" }, "failed", /status.invalid.*HTTP_ALLOWED_HOSTS/],
    [{ url: "https://{{ now }}.invalid/" }, "ok", /./],
  ])("doctor judges %j without a request", (keys, status, message) => {
    const findings = checkHttpSources(settingsWith(), project(keys).definitions.values());
    expect(findings).toEqual([{ status, message: expect.stringMatching(message) }]);
    expect(service.requests).toEqual([]);
  });
});
