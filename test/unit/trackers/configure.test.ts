import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { loadSettings } from "../../../src/config/settings.ts";
import { configureForges, configureSinks } from "../../../src/trackers/configure.ts";
import { component } from "../../../src/trackers/http/url.ts";

const settingsOf = (variables) => loadSettings(variables, import.meta.dirname);
const sinks = (variables) => configureSinks(settingsOf(variables));
const gitea = { GITEA_URL: "https://git.example", GITEA_TOKEN: "token" };
const rest = { ISSUE_CORE_URL: "https://tracker.example" };
const github = { GITHUB_TOKEN: "token" };

describe("configuring trackers", () => {
  it.each([
    [{}, ["null"]],
    [github, ["null"]],
    [{ ...gitea, ...github }, ["gitea"]],
    [rest, ["rest"]],
    [{ ...gitea, ...rest }, ["gitea", "rest"]],
    [{ ...gitea, ISSUE_SINK: "null" }, ["null"]],
    [{ ...gitea, ...github, ISSUE_SINK: "GitHub, gitea,github" }, ["github", "gitea"]],
  ])("%o selects %j", (variables, names) => {
    expect(sinks(variables).map((sink) => sink.name)).toEqual(names);
    expect([...configureForges(settingsOf(variables)).keys()]).toEqual(names.filter((name) => name.startsWith("git")));
  });

  it("gives each tracker its settling time and its gap", () => {
    const all = { ...gitea, ...github, ...rest, ISSUE_SINK: "gitea,github,rest" };
    const times = (variables) => sinks(variables).map((sink) => [sink.settleMs, sink.writeGapMs]);
    expect(times(all)).toEqual([
      [30_000, 0],
      [120_000, 1000],
      [0, 0],
    ]);
    expect(times({ ...all, GITHUB_API_URL: "https://api.acme.ghe.com" })[1]).toEqual([120_000, 1000]);
    expect(times({ ...all, TRACKER_SETTLE_SECONDS: "2", GITHUB_API_URL: "https://ghe.example/api/v3" })).toEqual([
      [2000, 0],
      [2000, 0],
      [0, 0],
    ]);
  });

  it.each([
    [{ ISSUE_SINK: "gitea" }, "GITEA_URL is not set"],
    [{ GITEA_URL: gitea.GITEA_URL }, "GITEA_TOKEN is not set"],
    [{ ISSUE_SINK: "rest" }, "ISSUE_CORE_URL is not set"],
    [{ ISSUE_SINK: "github" }, "GITHUB_TOKEN is not set"],
    [{ ISSUE_SINK: "github", GITHUB_APP_ID: "1" }, "GITHUB_APP_PRIVATE_KEY_FILE is not set"],
    [{ ISSUE_SINK: "github", GITHUB_APP_ID: "1", GITHUB_APP_PRIVATE_KEY_FILE: "secret.pem" }, "cannot be read"],
    [{ ...gitea, GITEA_TOKEN: "secret\nvalue" }, "GITEA_TOKEN holds a space"],
    [{ ...gitea, GITEA_URL: "https://me:secret@git.example" }, "GITEA_URL must be a plain address"],
  ])("refuses %o without quoting a secret", (variables, message) => {
    expect(() => sinks(variables)).toThrow(message);
    expect(() => sinks(variables)).not.toThrow("secret");
  });
});

it("keeps any text one component of an address", () => {
  const pieces = fc.array(fc.constantFrom(".", "/", "\\", "?", "#", "%2e", "\n", " ", "é", "a"), { minLength: 1 });
  const texts = pieces.map((parts) => parts.join("")).filter((text) => text !== "." && text !== "..");
  fc.assert(
    fc.property(texts, (text) => {
      const { pathname } = new URL(`https://git.example/a/${component(text)}/b`);
      expect(pathname.split("/").map(decodeURIComponent)).toEqual(["", "a", text, "b"]);
    }),
    { seed: 1 },
  );
});
