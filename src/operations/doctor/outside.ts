/** The trackers and the model, as `doctor` sees them. Nothing is made there, and no tokens are spent. */
import * as z from "zod";
import { SECOND } from "../../language/duration.ts";
import type { TrackerName } from "../../language/task.ts";
import { ollamaContext } from "../../run/instructions/context-length.ts";
import { modelAddress } from "../../run/instructions/model.ts";
import type { Settings } from "../../settings.ts";
import { configureConnector } from "../../trackers/configure.ts";
import { sampleReply } from "../../trackers/connect/connector.ts";
import { checkRights } from "../../trackers/connect/rights.ts";
import { repoPath } from "../../trackers/http/url.ts";
import { type Finding, failed, get, ok, skipped, warning } from "./finding.ts";

const REFUSED = [401, 403];

/** As long as the service gives one call, so that a tracker which is only slow does not fail. */
export function trackerPatience({ TRACKER_TIMEOUT_SECONDS }: Settings): number {
  return TRACKER_TIMEOUT_SECONDS * SECOND;
}

/** `repo` is one that the service has written to, if there is one. The token's rights are tried on it. */
export async function checkTracker(settings: Settings, name: TrackerName, repo: string | null): Promise<Finding[]> {
  if (name === "null")
    return [warning("Tasks for it are only recorded. Set ISSUE_SINK and a tracker's token to open issues.")];
  if (name === "rest") return checkRestTracker(settings);

  const connector = configureConnector(settings, name);
  const call = { signal: AbortSignal.timeout(trackerPatience(settings)) };
  const { login, isUser } = await connector.account(call);
  const sample = repo && (await connector.api.find(sampleReply, { path: repoPath(repo), tolerate: [404], ...call }));
  const samples = sample && !sample.archived && sample.has_issues ? [sample] : [];
  const target = { name: login, owner: login, hooksPath: "", samples };
  const findings = isUser || samples.length > 0 ? await checkRights(connector, target, call) : [];
  if (samples.length > 0 || findings.some(({ status }) => status !== "ok")) return findings;
  return [ok(`The token is ${login}'s. \`activity-core connect ${name} ORG\` tries its rights there.`)];
}

/** The contract has no request that only checks a token, so this reads an issue that cannot exist. */
async function checkRestTracker({ ISSUE_CORE_URL, ISSUE_CORE_TOKEN }: Settings): Promise<Finding[]> {
  const { status } = await get(`${ISSUE_CORE_URL}/issues/0`, bearer(ISSUE_CORE_TOKEN));
  if (REFUSED.includes(status)) return [failed(`It answers ${status}. Check ISSUE_CORE_TOKEN.`)];
  if (status >= 500 && status !== 501) return [failed(`It answers ${status}. See its log, and check ISSUE_CORE_URL.`)];
  return [ok(`${ISSUE_CORE_URL} answers, and does not refuse the token.`)];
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
