/** A process that holds servers until it is ended, for tests that signal and kill it. */

import { loadSettings } from "../../src/config/settings.ts";
import { acquireServers, type ServerName } from "../../src/local-servers/index.ts";

const servers = await acquireServers(loadSettings(), process.argv.slice(2) as ServerName[], console.error);
// Like the service, it can take over Ctrl-C, and let go of its servers later.
if (process.env.HANDLE_SIGINT) process.once("SIGINT", () => console.log("draining"));
process.stdin.resume().on("end", servers.release);
console.log(JSON.stringify(servers));
