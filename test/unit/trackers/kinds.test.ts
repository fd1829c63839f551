import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { globSync } from "tinyglobby";
import { expect, onTestFinished, test } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { isProved, signDelivery, whyUnproved } from "../../../src/ingest/signatures.ts";
import { FORGES } from "../../../src/language/events/sources.ts";
import { clientOf, configureForges, configureSinks } from "../../../src/trackers/configure.ts";
import { KINDS } from "../../../src/trackers/registry.ts";
import { trackerOf } from "../../support/tracker.ts";

test("only the registry imports from a kind's folder", () => {
  const folders = KINDS.map(({ name }) => `src/trackers/${name}/`);
  const importers = globSync("src/**/*.ts").filter((file) =>
    [...readFileSync(file, "utf8").matchAll(/"(\.[^"]+\.ts)"/g)].some(([, path]) =>
      folders.some((folder) => join(dirname(file), path).startsWith(folder) && !file.startsWith(folder)),
    ),
  );
  expect(importers).toEqual(["src/trackers/registry.ts"]);
});

test("the descriptors load no client and no database", async () => {
  const entryPoints = ["src/trackers/registry.ts"];
  const options = { bundle: true, write: false, metafile: true, platform: "node", packages: "external" } as const;
  const { inputs } = (await build({ entryPoints, ...options })).metafile;
  const loaded = Object.values(inputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  expect(loaded).toContain("src/trackers/github/kind.ts");
  expect(loaded.filter((path) => /octokit|prisma|^pg|store\/|client\.ts/.test(path))).toEqual([]);
});

test("the sink and the forge are one client", () => {
  const settings = loadSettings({ ISSUE_SINK: "github", GITHUB_TOKEN: "token" }, import.meta.dirname);
  expect(configureForges(settings).get("github")).toBe(configureSinks(settings)[0]);
});

test.each(KINDS.map(({ name }) => name))("a client of the kind %s is built from what it is handed", (kind) => {
  const variables = { url: "OTHER_URL", token: "OTHER_TOKEN" };
  const other = { ...trackerOf(kind, {}), name: "other", variables };
  const client = clientOf({ ...other, values: { url: "https://other.example", token: "token" } });
  expect(client.sink.name).toBe("other");
  expect([!client.forge, !client.connector]).toEqual([!other.kind.forge, !other.kind.forge]);
  if (!other.kind.onlyRecords) expect(() => clientOf(other)).toThrow(/^OTHER_(URL|TOKEN) is not set/);
});

test("a forge can give its secret as proof, in a header of its own", () => {
  const forges = FORGES as Map<string, any>;
  const proofs = [{ kind: "token", header: "x-token" }];
  forges.set("other", { source: "other", headers: { event: ["x-event"], proofs } });
  onTestFinished(() => void forges.delete("other"));
  const { headers } = signDelivery({ source: "other", headers: {}, body: "{}" }, { WEBHOOK_SECRET_OTHER: "right" });
  const passes = (secret) => isProved(proofs, { source: "other", headers, body: Buffer.from("{}") }, [secret]);
  expect([headers["x-token"], passes("right"), passes("wrong")]).toEqual(["right", true, false]);
  expect(whyUnproved(proofs, { authorization: "Bearer right" })).toContain("needs x-token");
});
