import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { installOnce } from "../../../src/local-servers/install/cache.ts";
import { runProgram } from "../../../src/local-servers/install/program.ts";
import { provide, type Source } from "../../../src/local-servers/install/provide.ts";
import { temporalReleaseSource } from "../../../src/local-servers/install/temporal-release.ts";

let cache: string;
beforeEach(() => {
  cache = mkdtempSync(join(tmpdir(), "activity cache "));
});
afterEach(() => rmSync(cache, { recursive: true }));

describe("the cache", () => {
  test("two installs at once fill it once, and it shows nothing until it is whole", async () => {
    const visibleWhileFilling: boolean[] = [];
    async function fill(folder: string) {
      writeFileSync(join(folder, "program"), "whole");
      visibleWhileFilling.push(existsSync(join(cache, "tool")));
    }
    await Promise.all([installOnce(cache, "tool", fill), installOnce(cache, "tool", fill)]);
    expect(visibleWhileFilling).toEqual([false]);
    expect(readFileSync(join(cache, "tool/program"), "utf8")).toBe("whole");
  });

  test("a failed install leaves nothing, and clears what a killed one left", async () => {
    mkdirSync(join(cache, "tool.killed"));
    await expect(installOnce(cache, "tool", () => Promise.reject(new Error("no network")))).rejects.toThrow("network");
    expect(readdirSync(cache)).toEqual(["locks"]);
  });
});

describe("choosing a source", () => {
  function source(description: string, state: "present" | "installable" | "broken"): Source {
    return {
      description,
      find: async () => (state === "present" ? { command: [description] } : undefined),
      async install() {
        if (state === "broken") throw new Error("no such package");
        state = "present";
      },
    };
  }

  test("what any source already has comes before installing", async () => {
    const lines = [];
    const sources = [source("a", "installable"), source("b", "present")];
    expect(await provide("X", sources, "", (line) => lines.push(line))).toEqual({ command: ["b"] });
    expect(lines).toEqual([]);
  });

  test("sources are tried in order, and each attempt is announced", async () => {
    const lines = [];
    const sources = [source("a", "broken"), source("b", "installable"), source("c", "installable")];
    expect(await provide("X", sources, "", (line) => lines.push(line))).toEqual({ command: ["b"] });
    expect(lines).toEqual(["Installing X a", "Installing X b"]);
  });

  test("when none works, the error gives each reason and the command to run", async () => {
    await expect(provide("X", [source("a", "broken")], "Run: get x", () => {})).rejects.toThrow(
      /a: no such package\nRun: get x$/,
    );
  });
});

describe("Temporal's release, from a mock of its download site", () => {
  async function site(answer: RequestListener) {
    const server = createServer(answer).listen(0, "127.0.0.1");
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, "listening");
    return temporalReleaseSource(cache, `http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  }

  function release(alter = (archive: Buffer) => archive): RequestListener {
    writeFileSync(join(cache, "temporal"), "#!/bin/sh\necho mock\n", { mode: 0o755 });
    const archive = execFileSync("tar", ["-czf", "-", "-C", cache, "temporal"]);
    const sum = createHash("sha256").update(archive).digest("hex");
    const names = ["linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"];
    const checksums = names.map((name) => `${sum}  temporal_cli_1.7.0_${name}.tar.gz\n`).join("");
    return (request, response) => response.end(request.url === "/checksums.txt" ? checksums : alter(archive));
  }

  test("is unpacked and runs", async () => {
    expect(await runProgram(await provide("Temporal", [await site(release())], "", () => {}))).toBe("mock\n");
  });

  test("is refused when it does not match its checksum", async () => {
    const source = await site(release((archive) => archive.subarray(1)));
    await expect(source.install()).rejects.toThrow("does not match its published checksum");
    expect(await source.find()).toBeUndefined();
  });

  test("fails when the site refuses", async () => {
    const source = await site((_, response) => response.writeHead(403).end());
    await expect(source.install()).rejects.toThrow("HTTP 403");
  });

  test("is given up when the site stays silent", async () => {
    await expect((await site(() => {})).install()).rejects.toThrow(/checksums\.txt.*timeout/);
  });
});
