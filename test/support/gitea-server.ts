/** Installs and runs a real Gitea for the tests, with the lifecycle of the product's own servers. */
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import pRetry from "p-retry";
import type { Settings } from "../../src/config/settings.ts";
import { cacheFolder } from "../../src/local-servers/install/cache.ts";
import { emulatedSource, isEmulated } from "../../src/local-servers/install/emulation.ts";
import { condaSource, fileAt, homebrewSource } from "../../src/local-servers/install/packages.ts";
import {
  type Program,
  programOnPath,
  type Report,
  runProgram,
  withArguments,
} from "../../src/local-servers/install/program.ts";
import { alreadyInstalled, provide } from "../../src/local-servers/install/provide.ts";
import { share } from "../../src/local-servers/lifecycle/share.ts";
import { writePrivateFile } from "../../src/local-servers/private-files.ts";
import type { Server } from "../../src/trackers/http/exchange.ts";
import { oauthToken } from "./gitea-token.ts";

export interface GiteaAccess {
  url: string;
  /** An administrator. */
  user: string;
  password: string;
  token: string;
  /** A copy of its data from before its first start. */
  fresh: string;
}

const USER = "tester";

function configuration(home: string, port: number) {
  return `WORK_PATH = ${home}
RUN_USER = ${userInfo().username}
; Where the tests run as root, no other account may be able to reach this folder. Only they can sign in.
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[service]
DISABLE_REGISTRATION = true
[database]
DB_TYPE = sqlite3
PATH = ${home}/data/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$2$16
; Making an RSA key can take an emulated Gitea a minute.
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
ACCESS_TOKEN_EXPIRATION_TIME = 86400
[git.config]
core.fsync = none
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = info
logger.router.MODE =
`;
}

/** Gitea writes the name that it was called by into each repository's hooks, so that name must include the emulator. */
function callable(program: Program, home: string): Program {
  if (!isEmulated(program)) return program;
  const script = join(home, "gitea");
  const words = program.command.toSpliced(1, 0, "-0", script).map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  // Each emulated hook takes over a second. These two only refuse pushes, such as those to a protected branch.
  const skip = 'case "$*" in "hook "*" update "* | "hook "*" pre-receive") cat >/dev/null; exit 0 ;; esac';
  // For a push that Gitea makes itself, as to start a repository, the other hook does nothing either.
  const internal = '[ "$1 $GITEA_INTERNAL_PUSH" = "hook true" ] && { cat >/dev/null; exit 0; }';
  writeFileSync(script, `#!/bin/sh\n${skip}\n${internal}\nexec ${words.join(" ")} "$@"\n`, { mode: 0o700 });
  return { ...program, command: [script] };
}

function provideGitea(cache: string, report: Report) {
  const sources = [
    alreadyInstalled(() => programOnPath("gitea")),
    homebrewSource(cache, "gitea", () => programOnPath("gitea")),
    condaSource(cache, "gitea", fileAt("bin", "gitea")),
    emulatedSource(cache, "gitea", "gitea"),
  ];
  return provide("Gitea", sources, "Put `gitea`, or `micromamba` to install it with, on PATH.", report);
}

/** With the `fresh` data of another it starts sooner, since making the database takes most of the time. */
export async function acquireGitea(settings: Settings, report: Report, from?: string) {
  const home = join(settings.ACTIVITY_DATA_DIR, "gitea");
  const passwordFile = join(home, "password");
  const fresh = join(home, "fresh");
  const server: Server = {
    title: "Gitea",
    home,
    ports: [null],
    readyText: /Starting new Web server/,
    stopSignal: "SIGKILL",
    async prepare([port]) {
      const program = callable(await provideGitea(cacheFolder(settings.variables), report), home);
      const gitea = withArguments(
        { ...program, cwd: home, env: { ...program.env, HOME: home, GOGC: "400" } },
        "--config",
        join(home, "app.ini"),
      );
      writePrivateFile(join(home, "app.ini"), configuration(home, port));
      if (from && existsSync(join(from, "password"))) cpSync(from, home, { recursive: true });
      if (!existsSync(passwordFile)) {
        rmSync(join(home, "data"), { recursive: true, force: true });
        await runProgram(withArguments(gitea, "migrate"));
        const flags = ["--admin", `--username=${USER}`, `--email=${USER}@example.com`, "--must-change-password=false"];
        const output = await runProgram(withArguments(gitea, "admin", "user", "create", ...flags, "--random-password"));
        writePrivateFile(passwordFile, /password is '(.*)'/.exec(output)[1]);
        for (const name of ["data", "password"]) cpSync(join(home, name), join(fresh, name), { recursive: true });
      }
      return withArguments(gitea, "web");
    },
  };
  const { ports, release } = await share(server, report);
  const url = `http://127.0.0.1:${ports[0]}`;
  // It logs that it is starting just before it listens.
  await pRetry(() => fetch(`${url}/api/healthz`), { minTimeout: 50 });
  const password = readFileSync(passwordFile, "utf8");
  const access: GiteaAccess = { url, user: USER, password, fresh, token: await oauthToken(url, USER, password) };
  return { access, release };
}
