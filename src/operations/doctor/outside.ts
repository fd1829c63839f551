/** The trackers and the model, as `doctor` sees them. Nothing is made there, and no tokens are spent. */
import * as z from "zod";
import { SECOND } from "../../common/duration.ts";
import type { Settings } from "../../config/settings.ts";
import { clientOf } from "../../trackers/configure.ts";
import type { Tracker } from "../../trackers/kind.ts";
import { ollamaContext } from "../../worker/instructions/context-length.ts";
import { modelAddress } from "../../worker/instructions/model.ts";
import { type Finding, failed, get, ok, skipped, warning } from "./finding.ts";

const REFUSED = [401, 403];

/** As long as the service gives one call, so that a tracker which is only slow does not fail. */
export function trackerTimeoutMs({ TRACKER_TIMEOUT_SECONDS }: Settings): number {
  return TRACKER_TIMEOUT_SECONDS * SECOND;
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
