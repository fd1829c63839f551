/** Fetches one address for all the mappings that poll it. A reply that has not changed is not parsed, and costs no query. */
import { inMs } from "../../common/backoff.ts";
import { DAY, MINUTE } from "../../common/duration.ts";
import { type Finding, ok, warning } from "../../common/finding.ts";
import { digest } from "../../common/json.ts";
import type { Settings } from "../../config/settings.ts";
import { SourceUnavailable } from "../../context/errors.ts";
import type { HttpRequest } from "../../context/http/request.ts";
import { fetchHttp, type Version } from "../../fetching/fetch.ts";
import { type HttpSettings, routeOf } from "../../fetching/routes.ts";
import { redactorOfSecrets } from "../../telemetry/redact.ts";
import { receivedOf } from "../intake.ts";
import type { Reader, ReaderParts, Turn } from "../reader.ts";
import type { ReadSource } from "../registry.ts";
import { describeFailures, itemsOf } from "./items.ts";
import type { PollMapping } from "./kind.ts";
import { arrivalOf, recordReply } from "./record.ts";

export { markSeen as noteRetried } from "./record.ts";

/** A longer `Retry-After` is cut to this. A stored time that is further off was set by a wrong clock. */
const MAX_RETRY_AFTER_MS = DAY;

/** A reply that was mapped, and a digest of the mappings, which have to see it again when they change. */
type Known = Version & { mappings: string };

export function openReader(source: ReadSource<PollMapping>, { db, settings, onOutbox }: ReaderParts): Reader {
  const { id } = source;
  const { request, access } = requestOf(source, settings);
  const everyMs = Math.min(...source.mappings.map(({ mapping }) => mapping.poll.every));
  const route = routeOf(request, access);
  // A connection may be pointed at another server. A new secret in its URL is no new address.
  const address = redactorOfSecrets(route.secrets).text(route.first.href);
  const mappings = source.mappings.map((one) => {
    const { for_each, when, identity } = one.mapping;
    const start = digest([address, one.eventType.type]);
    return { ...one, start, baseline: digest([start, for_each, when, identity]) };
  });
  const ofMappings = digest(mappings);
  let last: { version?: Version; trouble: string | null } | undefined;

  /** So that a restart does not cut the wait short. */
  async function keepRetryAfter(error: unknown): Promise<never> {
    if (!(error instanceof SourceUnavailable && error.retryAfterMs > 0)) throw error;
    const waitMs = Math.min(error.retryAfterMs, MAX_RETRY_AFTER_MS);
    const retry_at = inMs(waitMs);
    await db.poll.upsert({ where: { id }, create: { id, retry_at }, update: { retry_at }, select: { id: true } });
    throw new SourceUnavailable(error.message, error.host, waitMs);
  }

  async function turn(stopping: AbortSignal): Promise<Turn> {
    const started = performance.now();
    if (!last) {
      const stored = await db.poll.findUnique({ where: { id }, omit: { reply: true } });
      const known = stored?.version as Known | null | undefined;
      last = { version: known?.mappings === ofMappings ? known : undefined, trouble: stored?.trouble ?? null };
      const waitMs = Number(stored?.retry_at ?? 0) - Date.now();
      if (waitMs > 0 && waitMs <= MAX_RETRY_AFTER_MS) {
        return { pauseMs: waitMs, trouble: `The server has asked us to wait until ${inMs(waitMs).toISOString()}.` };
      }
    }
    const { value, version } = await fetchHttp(request, access, { known: last.version, stopping }).catch(
      keepRetryAfter,
    );
    if (value !== undefined) {
      const known: Known = { ...version, mappings: ofMappings };
      const { events, trouble } = await recordReply(db, { id, payload: value, version: known, mappings });
      if (events > 0) onOutbox();
      last.trouble = trouble;
    }
    last.version = version;
    // However slow the server is, it gets a rest between two requests.
    return {
      pauseMs: Math.max(everyMs - (performance.now() - started), everyMs / 2),
      trouble: last.trouble ?? undefined,
    };
  }

  return { turn, backoff: { minMs: Math.min(everyMs, 5 * MINUTE), maxMs: Math.max(everyMs, 10 * MINUTE) } };
}

/** Fetches once and maps every item, so that a mistake shows before the first new one arrives. */
export async function diagnose(source: ReadSource<PollMapping>, settings: Settings): Promise<Finding[]> {
  const { request, access } = requestOf(source, settings);
  const { value = null } = await fetchHttp(request, access);
  const failures: string[] = [];
  const items = source.mappings.flatMap((one) => itemsOf(one, receivedOf(arrivalOf(value)), failures) ?? []);
  for (const item of items) item.envelope();
  const trouble = describeFailures(failures);
  if (trouble) return [warning(trouble)];
  const route = routeOf(request, access);
  return [ok(`Items in the reply of ${route.shown(route.first)}: ${items.length}.`)];
}

/** The operator has written the address, so its host needs no entry in HTTP_ALLOWED_HOSTS. */
function requestOf(
  { mappings }: ReadSource<PollMapping>,
  { HTTP_ALLOWED_HOSTS, variables }: Settings,
): { request: HttpRequest; access: HttpSettings } {
  const timeout = Math.max(...mappings.map(({ mapping }) => mapping.poll.timeout));
  const request = { ...mappings[0].mapping.poll, timeout };
  const own = request.url && URL.canParse(request.url) ? [new URL(request.url).hostname] : [];
  return { request, access: { HTTP_ALLOWED_HOSTS: [...own, ...HTTP_ALLOWED_HOSTS], variables } };
}
