/** A real Chromium, installed if need be, which is kept off the network. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { packagePath } from "../../src/common/package-root.ts";
import { cacheFolder } from "../../src/local-servers/install/cache.ts";
import { aptSource } from "../../src/local-servers/install/packages.ts";
import { programOnPath } from "../../src/local-servers/install/program.ts";
import { alreadyInstalled, provide } from "../../src/local-servers/install/provide.ts";

const NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];
const ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";

/** The build without windows, which opens a page in a fraction of the time. */
function unpackedChromium(cache: string) {
  return aptSource(cache, ["chromium-headless-shell", "chromium-common", "fonts-dejavu-core"], async (folder, env) => {
    // Not the one in usr/bin, a script that expects the system's folders.
    const file = join(folder, "usr/lib/chromium/chromium-headless-shell");
    if (!existsSync(file)) return undefined;
    const libraries = env.LD_LIBRARY_PATH.split(":").flatMap((path) => [
      path,
      join(path, "pulseaudio"),
      join(path, "nss"),
    ]);
    const fonts = { FONTCONFIG_FILE: packagePath("test/support/fonts.conf"), XDG_DATA_HOME: join(folder, "usr/share") };
    return { command: [file], env: { LD_LIBRARY_PATH: libraries.join(":"), ...fonts } };
  });
}

export async function launchBrowser() {
  const sources = [
    ...NAMES.map((name) => alreadyInstalled(() => programOnPath(name))),
    alreadyInstalled(() => programOnPath(ON_MACOS)),
    unpackedChromium(cacheFolder(process.env)),
  ];
  const { command, env } = await provide("Chromium", sources, "Put `chromium` on PATH.", console.log);
  return chromium.launch({
    executablePath: command[0],
    env: { ...process.env, ...env },
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}
