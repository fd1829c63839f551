/** What runs need from outside: the trackers, the model and the connections. Nothing is made there, and no tokens are spent. */
import * as z from "zod";
import { type Finding, failed, ok, skipped, warning } from "../../common/finding.ts";
import type { Settings } from "../../config/settings.ts";
import type { Catalogue } from "../../language/catalogue.ts";
import type { CatalogueStore } from "../../sync/revise.ts";
import { clientOf, configureSinks, selectedTrackers } from "../../trackers/configure.ts";
import type { Tracker } from "../../trackers/kind.ts";
import { ollamaContext } from "../../worker/instructions/context-length.ts";
import { modelAddress } from "../../worker/instructions/model.ts";
import { refuseChangedKinds, refuseTakenRoutes } from "../named-trackers.ts";
import { attempt, get, trackerTimeoutMs } from "./attempt.ts";
import type { Findings } from "./health.ts";
import { checkHttpSources } from "./http-sources.ts";
import { checkSubscriptions } from "./subscriptions.ts";

const REFUSED = [401, 403];

/** `ofFiles` gives what the project's files hold, which is checked along with what is synced. */
export async function checkOutside(
  settings: Settings,
  store: CatalogueStore | null,
  ofFiles?: () => Catalogue,
): Promise<Findings> {
  const context = await attempt("The definitions cannot be read.", async () => {
    const synced = (await store?.catalogues.latest())?.definitions ?? [];
    return checkHttpSources(settings, new Map([...synced, ...(ofFiles?.().definitions ?? [])]).values());
  });
  const tracker = async (one: Tracker): Promise<[string, Finding[]]> => {
    async function check(): Promise<Finding[]> {
      const alone = { ...settings, trackers: [one] };
      if (ofFiles && one.name !== one.kind.name) refuseTakenRoutes(alone, ofFiles().eventTypes);
      if (store) await refuseChangedKinds(store.db, alone);
      const findings = await diagnoseTracker(settings, one, store && (await lastRepository(store, one.name)));
      const isUsable = findings.every(({ status }) => status !== "failed");
      return store && isUsable ? [...findings, ...(await checkSubscriptions(settings, one, store))] : findings;
    }
    const cure = "It cannot be reached. Check its address in the settings.";
    return [`tracker ${one.name}`, await attempt(cure, check, trackerTimeoutMs(settings))];
  };
  const [ofTrackers, model] = await Promise.all([
    Promise.all(usableTrackers(settings).map(tracker)),
    attempt("It cannot be reached. Check LLM_BASE_URL.", async () =>
      checkModel(settings, store ? await withInstructions(store) : []),
    ),
  ]);
  return { context, ...Object.fromEntries(ofTrackers), model };
}

/** None while their settings are wrong, which the check of the settings reports. */
function usableTrackers(settings: Settings): Tracker[] {
  try {
    configureSinks(settings);
    return selectedTrackers(settings);
  } catch {
    return [];
  }
}

/** Only among the latest writes, so that a tracker that was never used costs no long search. */
async function lastRepository({ db }: CatalogueStore, tracker: string): Promise<string | null> {
  const [row] = await db.$queryRaw<{ repo: string }[]>`
    SELECT repo FROM (SELECT * FROM task_spawn_log ORDER BY seq DESC LIMIT 1000) AS latest
    WHERE tracker = ${tracker} AND repo IS NOT NULL ORDER BY seq DESC LIMIT 1`;
  return row?.repo ?? null;
}

async function withInstructions({ catalogues }: CatalogueStore): Promise<string[]> {
  const definitions = [...(await catalogues.latest()).definitions.values()];
  return definitions.filter((each) => each.status === "active" && each.instructions.length > 0).map(({ id }) => id);
}

export function diagnoseTracker(settings: Settings, tracker: Tracker, repo: string | null): Promise<Finding[]> {
  return clientOf(tracker).diagnose(repo, { signal: AbortSignal.timeout(trackerTimeoutMs(settings)) });
}

const modelList = z.object({ data: z.array(z.object({ id: z.string() })), has_more: z.boolean().optional() });

/** `askers` are the active definitions that have instructions. */
export async function checkModel(settings: Settings, askers: string[]): Promise<Finding[]> {
  const { LLM_PROVIDER, LLM_API_KEY, LLM_MODEL, LLM_TOKENS_PER_CALL } = settings;
  const address = modelAddress(settings);
  if (!address) {
    if (askers.length === 0) return [skipped("None is configured, and no definition has instructions.")];
    return [warning(`None is configured, but ${askers[0]} has instructions. Set LLM_BASE_URL and LLM_MODEL.`)];
  }
  const response = await get(
    `${address}/models`,
    LLM_PROVIDER === "anthropic"
      ? { "x-api-key": LLM_API_KEY ?? "", "anthropic-version": "2023-06-01" }
      : bearer(LLM_API_KEY),
  );
  if (REFUSED.includes(response.status)) return [failed(`${address} answers ${response.status}. Check LLM_API_KEY.`)];
  const list = modelList.safeParse(await response.json().catch(() => null)).data;
  if (!list)
    return [warning(`${address}/models answers ${response.status}, with no list of models. Check LLM_BASE_URL.`)];
  if (!LLM_MODEL) return [warning(`${address} answers. Set LLM_MODEL, for the instructions that name no model.`)];
  // A listed name may be longer, by a date or a tag such as `:latest`.
  if (!list.has_more && !list.data.some(({ id }) => id.includes(LLM_MODEL))) {
    return [warning(`${address} does not list ${LLM_MODEL}. Check LLM_MODEL.`)];
  }
  const context = LLM_PROVIDER === "anthropic" ? null : await ollamaContext(settings, address, LLM_MODEL);
  if (context === null || context >= LLM_TOKENS_PER_CALL) return [ok(`${address} takes the key.`)];
  const cure = `Start Ollama with OLLAMA_CONTEXT_LENGTH=${LLM_TOKENS_PER_CALL}, or lower LLM_TOKENS_PER_CALL.`;
  return [warning(`${LLM_MODEL} has a context of ${context} tokens, so a longer call fails. ${cure}`)];
}

function bearer(token: string | undefined): Record<string, string> {
  return token ? { authorization: `Bearer ${token.trim()}` } : {};
}
