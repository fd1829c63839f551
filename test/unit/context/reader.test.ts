import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { SourceUnavailable } from "../../../src/context/errors.ts";
import { parseData } from "../../../src/context/parse.ts";
import { TrackerError } from "../../../src/trackers/sink.ts";
import { contextReader } from "../../../src/worker/context/reader.ts";
import { folderWith } from "../../support/definitions.ts";
import { event } from "../../support/planning.ts";

async function serve() {
  const requests: object[] = [];
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://server.invalid");
    requests.push(request.headers);
    if (pathname === "/text") response.end(searchParams.get("is"));
    else if (pathname === "/redirect") response.writeHead(302, { location: searchParams.get("to") ?? "" }).end();
    else if (pathname === "/circle") response.writeHead(307, { location: "/circle" }).end();
    else if (pathname === "/stalls") response.write("[");
    else if (pathname === "/packed") {
      const text = JSON.stringify("x".repeat(Number(searchParams.get("mib")) * 1024 * 1024));
      response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(text));
    } else response.writeHead(Number(searchParams.get("status") ?? 503), { "retry-after": "7" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { server, requests, host, url: `http://${host}` };
}

let allowed: Awaited<ReturnType<typeof serve>>;
let other: typeof allowed;

beforeAll(async () => {
  [allowed, other] = await Promise.all([serve(), serve()]);
});

afterAll(() => {
  for (const { server } of [allowed, other]) server.close().closeAllConnections();
});

const readerWith = (variables = {}) => contextReader(loadSettings(variables, folderWith({})));

function get(
  url: string,
  { hosts = allowed.host, timeout = 30_000, reader = readerWith({ HTTP_ALLOWED_HOSTS: hosts }) } = {},
) {
  return reader.fetchContext({ name: "c", type: "http", url: new URL(url, allowed.url).href, timeout });
}

describe("http", () => {
  test("gives JSON that Postgres can store, and sends no credentials", async () => {
    const reader = readerWith({ HTTP_ALLOWED_HOSTS: allowed.host, GITEA_URL: allowed.url, GITEA_TOKEN: "our-token" });
    expect(await get('/text?is=\ufeff{"a\\u0000":["\\ud800"]}', { reader })).toEqual({ "a\ufffd": ["\ufffd"] });
    expect(JSON.stringify(allowed.requests)).not.toMatch(/our-token|authorization|cookie/);
  });

  test("takes a host in each way that it may be listed", async () => {
    for (const hosts of ["127.0.0.1", `HTTP://${allowed.host}/`, `example.invalid, ${allowed.host}`, "127.0.*"]) {
      expect(await get("/text?is=1", { hosts }), hosts).toBe(1);
    }
  });

  test("asks no host that is not listed, also not through a redirect", async () => {
    for (const hosts of ["", allowed.host, `https://${other.host}`, "27.0.0.1", "127.0.0"]) {
      await expect(get(`${other.url}/text?is=1`, { hosts }), hosts).rejects.toThrow("HTTP_ALLOWED_HOSTS");
    }
    await expect(get(`/redirect?to=${other.url}/text`)).rejects.toThrow(/redirects is on .* HTTP_ALLOWED_HOSTS/);
    expect(other.requests).toEqual([]);
    expect(await get("/redirect?to=/text?is=2")).toBe(2);
  });

  test.each([
    ["/circle", "more than 5 redirects"],
    ["/redirect?to=data:,1", "no http:// or https:// URL"],
    ["/down?key=hidden", /\/down answered 503$/],
    ["/text?is=<html>hidden", /^the reply is not valid JSON(?!.*hidden)/],
    ["/packed?mib=6", "more than 5 MiB"],
    [`/text?is=${"[".repeat(100)}${"]".repeat(100)}`, "nested more than 64 deep"],
  ])("refuses %s", async (path, message) => {
    await expect(get(path)).rejects.toThrow(message);
  });

  test("tells a failure that may pass from one that will not", async () => {
    const failure = (url, options?) => get(url, options).catch((error) => error);
    for (const status of [429, 502, 503, 504]) {
      expect(await failure(`/down?status=${status}`)).toMatchObject({ host: allowed.host, retryAfterMs: 7000 });
    }
    for (const status of [404, 500])
      expect(await failure(`/down?status=${status}`)).not.toBeInstanceOf(SourceUnavailable);
    const closed = await serve();
    await once(closed.server.close(), "close");
    expect(await failure(closed.url, { hosts: closed.host })).toBeInstanceOf(SourceUnavailable);
  });

  test("refuses a login in the address, and a reply that never ends", async () => {
    await expect(get(`http://me:word@${allowed.host}/text`)).rejects.toThrow("holds a login");
    await expect(get("/stalls", { timeout: 200 })).rejects.toThrow("took more than 200 ms");
  });

  test("stops a run that reads too much in all", async () => {
    const reader = readerWith({ HTTP_ALLOWED_HOSTS: allowed.host });
    for (let count = 0; count < 15; count++) await get("/packed?mib=4", { reader });
    await expect(get("/packed?mib=4", { reader })).rejects.toThrow("more than 64 MiB of context");
  });
});

test("without the forge, a read is an error that names the cure", async () => {
  await expect(readerWith().completeList(event(), "changed_files")).rejects.toThrow(/gitea is not set up.*ISSUE_SINK/);
  await expect(readerWith().completeList(event(), "labels")).rejects.toThrow("only the changed_files");
});

test("the files of a push's commits stand in for its net change, unless waiting for the forge would help", async () => {
  const push = event({ all_listed: true, changed_files: ["a"], before: "a".repeat(40), after: "b".repeat(40) });
  const refusing = (kind) => new Map([["gitea", { changedFiles: () => Promise.reject(new TrackerError(kind, kind)) }]]);
  const filesFrom = (forges) => contextReader(loadSettings({}, "."), forges).completeList(push, "changed_files");
  expect([await filesFrom(new Map()), await filesFrom(refusing("permanent"))]).toEqual([["a"], ["a"]]);
  await expect(filesFrom(refusing("unavailable"))).rejects.toThrow("unavailable");
});

describe("YAML", () => {
  test("is read as JSON values", () => {
    const text = "base: &base { on: 2027-01-04 }\nnext: { <<: *base, size: .inf }\ntag: !Ref name";
    const expected = { base: { on: "2027-01-04" }, next: { on: "2027-01-04", size: null }, tag: "name" };
    expect(parseData(text, "yaml", "f")).toEqual(expected);
    expect(parseData("# nothing\n", "yaml", "f")).toBeNull();
  });

  test.each([
    ["hidden: [1\nb: 2", /^f is not valid YAML: .* at line 2, column 1$/],
    ["a: 1\n---\nb: 2", "not valid YAML"],
    ["&a [*a, *a]", /nested more than 64 deep|alias/],
    [`a: &a [1]\nb: &b [${"*a,".repeat(50)}]\nc: [${"*b,".repeat(50)}]`, "alias"],
  ])("refuses %j", (text, message) => {
    expect(() => parseData(text, "yaml", "f")).toThrow(message);
  });
});
