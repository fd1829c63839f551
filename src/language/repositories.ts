/** The repositories that ACTIVITY_DEFINITION_REPOS names: `name=URL#branch:folder`, with commas or spaces between. */
import { unescape as decode } from "node:querystring";

export interface DefinitionRepository {
  /** The source's name in the policy, and the prefix of its ids. */
  name: string;
  /** Without a password, so it can be shown and stored. */
  url: string;
  /** `user:password`, if the setting has them in an HTTP address. */
  credentials: string | null;
  /** Null: the repository's default branch. */
  branch: string | null;
  /** Empty for the whole repository. */
  folder: string;
}

const DEFAULT_FOLDER = "activity-definitions";
const FORM = "name=URL, or name=URL#branch:folder";
/** `git@host:path`. */
const SCP_LIKE = /^(?:\w[\w.-]*@)?(\w[\w.-]*):(?![:/]\/|:)(.+)$/;

/** The name of a folder source starts with a dot or a slash, so it is never one of these. */
export function isRepositoryName(source: string): boolean {
  return /^[a-z0-9][a-z0-9_-]{0,39}$/.test(source);
}

/** Throws an Error that names the entry by its place, never by its text, which may hold a password. */
export function parseRepositories(text: string): DefinitionRepository[] {
  const entries = text.replace(/\s*=\s*/g, "=").split(/[\s,]+/);
  const repositories = entries.filter(Boolean).map((entry, index) => {
    const parsed = parseEntry(entry);
    if (typeof parsed === "string") throw new Error(`entry ${index + 1} ${parsed}`);
    return parsed;
  });
  const twice = repositories.find(({ name }, index) => repositories.findIndex((one) => one.name === name) < index);
  if (twice) throw new Error(`the name ${twice.name} is used twice`);
  return repositories;
}

function parseEntry(entry: string): DefinitionRepository | string {
  const [, given, address, branch, folder = DEFAULT_FOLDER] =
    /^([^=:/]*)=([^#]+)(?:#([^:]*)(?::(.*))?)?$/.exec(entry) ?? [];
  if (given === undefined || !address) return `must have the form ${FORM}`;
  const name = given.toLowerCase();
  if (!isRepositoryName(name)) return "needs a name of at most 40 letters, digits, - and _";
  if (branch && /^[-+]|\.\.|[~^?*[\\]|@\{/.test(branch)) return "has a branch that git would not accept";
  const parts = folder.split("/").filter((part) => part !== "" && part !== ".");
  if (parts.includes("..")) return "has a folder that leads out of the repository";
  const location = parseAddress(address);
  if (!location)
    return "needs an https://, http://, ssh://, file:// or git@host: address, or a path that starts with / or .";
  return { name, ...location, branch: branch?.replace(/^refs\/heads\//, "") || null, folder: parts.join("/") };
}

function parseAddress(address: string): Pick<DefinitionRepository, "url" | "credentials"> | null {
  if (/^[./]/.test(address) || SCP_LIKE.test(address)) return { url: address, credentials: null };
  if (!/^(https?|ssh|file):\/\//i.test(address) || !URL.canParse(address)) return null;
  const url = new URL(address);
  const hasLogin = url.protocol.startsWith("http") && url.username + url.password !== "";
  const credentials = hasLogin ? decode(`${url.username}:${url.password}`) : null;
  if (hasLogin) url.username = "";
  url.password = "";
  return { url: url.href, credentials };
}

/** The same for the HTTP and SSH addresses of one repository: its host and path, in lower case. */
export function repositoryKey(address: string): string {
  const [, host, path] = SCP_LIKE.exec(address) ?? [];
  const url = !host && URL.canParse(address) ? new URL(address) : null;
  const whole = url ? url.hostname + url.pathname : host ? `${host}/${path}` : address;
  return whole
    .toLowerCase()
    .replace(/\/+/g, "/")
    .replace(/(\.git)?\/?$/, "");
}
