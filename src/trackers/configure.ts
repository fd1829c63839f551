/** From settings to trackers. Nothing here makes a request. */
import { createPrivateKey } from "node:crypto";
import { resolve } from "node:path";
import { UserError } from "../language/errors.ts";
import type { TrackerName } from "../language/task.ts";
import { readAtMost } from "../read-file.ts";
import type { Settings } from "../settings.ts";
import type { Connector } from "./connect/connector.ts";
import type { Forge } from "./forge.ts";
import type { GiteaAccess } from "./gitea/api.ts";
import { giteaConnector } from "./gitea/connector.ts";
import { createGiteaForge } from "./gitea/forge.ts";
import type { GitHubAccess } from "./github/api.ts";
import { githubConnector } from "./github/connector.ts";
import { type DeliveryRecord, githubDeliveries } from "./github/deliveries.ts";
import { createGitHubForge } from "./github/forge.ts";
import { createNullSink } from "./null/sink.ts";
import { createIssueCoreRestSink } from "./rest/sink.ts";
import type { IssueSink } from "./sink.ts";

const GITHUB_API = "https://api.github.com";

/** In the order of ISSUE_SINK. The first is the default. */
export function configureSinks(settings: Settings): IssueSink[] {
  const forges = configureForges(settings);
  return selectedTrackers(settings).map(
    (name) => forges.get(name) ?? (name === "rest" ? restSink(settings) : createNullSink()),
  );
}

/** The selected trackers that can also be read from. */
export function configureForges(settings: Settings): Map<TrackerName, Forge> {
  const seconds = settings.TRACKER_SETTLE_SECONDS;
  const settleMs = seconds === undefined ? undefined : seconds * 1000;
  const forges = new Map<TrackerName, Forge>();
  for (const name of selectedTrackers(settings)) {
    if (name === "gitea") forges.set(name, createGiteaForge(giteaAccess(settings), settleMs));
    if (name === "github") forges.set(name, createGitHubForge(githubAccess(settings), settleMs));
  }
  return forges;
}

export function configureConnector(settings: Settings, forge: "gitea" | "github"): Connector {
  return forge === "gitea" ? giteaConnector(giteaAccess(settings)) : githubConnector(githubAccess(settings));
}

/** Null without credentials for GitHub. They may be there for this alone, while tasks go elsewhere. */
export function configureDeliveries(settings: Settings, signal: () => AbortSignal): DeliveryRecord | null {
  return settings.GITHUB_APP_ID || settings.GITHUB_TOKEN ? githubDeliveries(githubAccess(settings), signal) : null;
}

export function giteaAccess(settings: Settings): GiteaAccess {
  return {
    url:
      address(settings, "GITEA_URL") ??
      missing("GITEA_URL", "the address of your Gitea or Forgejo, such as https://git.example.com"),
    token:
      token(settings, "GITEA_TOKEN") ??
      missing("GITEA_TOKEN", "an access token, made under Settings > Applications in Gitea"),
  };
}

function githubAccess(settings: Settings): GitHubAccess {
  const url = address(settings, "GITHUB_API_URL") ?? GITHUB_API;
  const { GITHUB_APP_ID: appId, GITHUB_APP_PRIVATE_KEY_FILE: keyFile } = settings;
  // The App's settings win: nobody has those in a shell by accident.
  if (appId || keyFile) {
    return {
      url,
      appId: appId ?? missing("GITHUB_APP_ID", "the id on the App's settings page"),
      privateKey: readKey(
        resolve(settings.root, keyFile ?? missing("GITHUB_APP_PRIVATE_KEY_FILE", "the path of the App's .pem file")),
      ),
    };
  }
  return {
    url,
    token:
      token(settings, "GITHUB_TOKEN") ??
      missing("GITHUB_TOKEN", "an access token, or set GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY_FILE"),
  };
}

export function selectedTrackers({ ISSUE_SINK, GITEA_URL, ISSUE_CORE_URL }: Settings): TrackerName[] {
  if (ISSUE_SINK.length > 0) return [...new Set(ISSUE_SINK)];
  const implied: TrackerName[] = [];
  if (GITEA_URL) implied.push("gitea");
  if (ISSUE_CORE_URL) implied.push("rest");
  return implied.length > 0 ? implied : ["null"];
}

function restSink(settings: Settings): IssueSink {
  const url = address(settings, "ISSUE_CORE_URL") ?? missing("ISSUE_CORE_URL", "the address of the REST tracker");
  return createIssueCoreRestSink(url, token(settings, "ISSUE_CORE_TOKEN"));
}

function missing(name: string, what: string): never {
  throw new UserError(`${name} is not set. Set it to ${what}. See docs/trackers.md.`, "invalid");
}

function address(settings: Settings, name: "GITEA_URL" | "GITHUB_API_URL" | "ISSUE_CORE_URL"): string | undefined {
  const value = settings[name];
  if (value === undefined) return undefined;
  const { username, password, search, hash } = new URL(value);
  if (username || password || search || hash) {
    throw new UserError(
      `${name} must be a plain address. Take out the login, and anything from "?" or "#" on.`,
      "invalid",
    );
  }
  return value;
}

function token(settings: Settings, name: "GITEA_TOKEN" | "GITHUB_TOKEN" | "ISSUE_CORE_TOKEN"): string | undefined {
  const value = settings[name]?.trim() || undefined;
  if (value && /[^!-~]/.test(value)) {
    throw new UserError(
      `${name} holds a space or a character that no token has. Copy the token again, by itself.`,
      "invalid",
    );
  }
  return value;
}

function readKey(file: string): string {
  try {
    const key = createPrivateKey(new TextDecoder().decode(readAtMost(file)));
    if (key.asymmetricKeyType !== "rsa") throw new Error("it is not an RSA key");
    return key.export({ type: "pkcs8", format: "pem" }).toString();
  } catch {
    // The cause is left out: it quotes the setting, in which people paste the key itself.
    throw new UserError(
      "GITHUB_APP_PRIVATE_KEY_FILE cannot be read as an RSA private key. Set it to the path of the .pem file from the App's settings page.",
      "invalid",
    );
  }
}
