/** Runs the git program on a repository that is somebody else's: within a time, and with credentials out of sight. */
import { execa } from "execa";
import { UserError } from "../../common/errors.ts";
import type { Settings } from "../../config/settings.ts";
import { cleanText } from "../../language/events/values.ts";
import { redactorOf } from "../../telemetry/redact.ts";

export type Git = (args: string[], options: { signal: AbortSignal; input?: string }) => Promise<Buffer>;

const MAX_OUTPUT = 64 * 1024 * 1024;
/** What git and ssh need to reach a host. Other variables could send git elsewhere, or make it print its headers. */
const PASSED_ON =
  /^(PATH|HOME|XDG_CONFIG_HOME|SSH_AUTH_SOCK|GIT_SSH(_COMMAND)?|GIT_SSL_\w+|GIT_CONFIG_GLOBAL|SSL_CERT_\w+|(https?|all|no)_proxy)$/i;

export function gitFor(settings: Settings, url: string): Git {
  const credentials = credentialsFor(settings, url);
  const config = Object.entries({
    "core.hooksPath": "/dev/null",
    "maintenance.auto": "false",
    "gc.auto": "0",
    // Kept as one pack, what is fetched takes no more room than it did on the wire.
    "fetch.unpackLimit": "1",
    ...(credentials && {
      "http.extraHeader": `Authorization: Basic ${Buffer.from(credentials).toString("base64")}`,
      // Git would send the header on to wherever it is led.
      "http.followRedirects": "false",
    }),
  });
  const env = {
    ...Object.fromEntries(Object.entries(settings.variables).filter(([name]) => PASSED_ON.test(name))),
    GIT_TERMINAL_PROMPT: "0",
    GIT_ALLOW_PROTOCOL: "http:https:ssh:file",
    GIT_LITERAL_PATHSPECS: "1",
    // Any user of the machine can read a command line, and not the environment.
    GIT_CONFIG_COUNT: String(config.length),
    ...Object.fromEntries(
      config.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${index}`, key],
        [`GIT_CONFIG_VALUE_${index}`, value],
      ]),
    ),
  };

  return async (args, { signal, input = "" }) => {
    signal.throwIfAborted();
    // In a session of its own, ssh has no terminal to ask on, and git's helpers can be ended with it.
    const child = execa("git", args, {
      env,
      input,
      extendEnv: false,
      cwd: "/",
      detached: true,
      reject: false,
      encoding: "buffer",
      stripFinalNewline: false,
      maxBuffer: MAX_OUTPUT,
    });
    const end = (): void => endGroup(child.pid);
    signal.addEventListener("abort", end);
    const result = await child.finally(() => signal.removeEventListener("abort", end));
    signal.throwIfAborted();
    if (!result.failed) return Buffer.from(result.stdout);
    if (result.code === "ENOENT") throw new UserError("the git program is not installed");
    if (result.isMaxBuffer) throw new UserError("it holds too many files; give the entry a smaller folder");
    throw new UserError(reasonIn(Buffer.from(result.stderr ?? []).toString(), credentials));
  };
}

function endGroup(pid: number | undefined): void {
  try {
    if (pid) process.kill(-pid, "SIGKILL");
  } catch {
    // It has ended by itself.
  }
}

function reasonIn(stderr: string, credentials: string | null): string {
  // A server may quote what it was sent.
  const secrets = credentials ? [credentials, ...credentials.split(":").filter((part) => part.length > 5)] : [];
  const said = redactorOf(Object.fromEntries(secrets.entries()), "login").text(stderr);
  if (/could not read (Username|Password)/.test(said)) {
    return credentials
      ? "its host refuses the token; check that the token may read this repository"
      : "it does not exist, or needs a login; see docs/reference/git-sources.md";
  }
  const lines = said.split(/[\r\n]+/).filter((line) => line.trim() !== "" && !/^(warning|hint):/.test(line));
  return cleanText(`git says: ${lines.slice(0, 2).join(" ").slice(0, 500)}`);
}

/** `user:password`: those of the entry, else the token of the forge that the address is on. */
function credentialsFor({ ACTIVITY_DEFINITION_REPOS, ISSUE_SINK, trackers }: Settings, url: string): string | null {
  const own = ACTIVITY_DEFINITION_REPOS.find((entry) => entry.url === url && entry.credentials);
  if (own) return own.credentials;
  const fitting = trackers.flatMap(({ name, kind, values: { url: address, token } }) => {
    // A token that was only left in the shell is not used.
    const base = (kind.selectedBy || ISSUE_SINK.includes(name)) && kind.forge?.gitUrl(address);
    return base && token && url.startsWith(`${base}/`) ? { base, token } : [];
  });
  // One forge may be served under a path of another's host.
  const [nearest] = fitting.sort((a, b) => b.base.length - a.base.length);
  return nearest ? `oauth2:${nearest.token.trim()}` : null;
}
