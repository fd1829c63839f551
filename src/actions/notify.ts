/** `notify`: a message to a Slack-compatible webhook. Those take no idempotency key, so it is sent at most once. */

import { StepFailure } from "../engine/step-errors.ts";
import { own } from "../language/expressions/types.ts";
import { CHAT_TEXT } from "../language/templates/chat.ts";
import { redactorOf } from "../telemetry/redact.ts";
import { defineAction } from "./action.ts";
import { excerpt, exchangeOnce, type Unanswered } from "./shared/exchange.ts";
import { text } from "./shared/inputs.ts";
import { nextTry } from "./shared/next-try.ts";
import type { Performed, StepContext } from "./step.ts";

/** In characters. Slack cuts a longer text itself, and Discord refuses one. */
const MAX_TEXT = { slack: 40_000, discord: 2000 };
const DISCORD_PATH = /^(.*\/api(?:\/v\d+)?\/webhooks\/\d+\/[\w-]+)(?:\/slack)?\/?$/;
const UNCLEAR = "The message may have been posted, so it is not sent again unless you use `retry`.";

export const notify = defineAction({
  name: "notify",
  description: "Posts to a Slack-compatible webhook.",
  input: {
    channel: text("Which webhook: `NOTIFY_URL_<CHANNEL>`. By default, `NOTIFY_URL`."),
    text: { ...text("The message."), contentMediaType: CHAT_TEXT },
  },
  required: ["text"],
  repositories: [],
  counts: "alone",
  perform,
});

function settingOf(channel: unknown): string {
  const name = typeof channel === "string" ? channel.replace(/^#/, "").toUpperCase().replace(/\W/g, "_") : "DEFAULT";
  return name === "DEFAULT" ? "NOTIFY_URL" : `NOTIFY_URL_${name}`;
}

/** Discord takes Slack's form only at `/slack` under the address that it hands out. */
function webhookAt(address: string): { url: URL; maxText: number } {
  const url = new URL(address);
  if (!DISCORD_PATH.test(url.pathname)) return { url, maxText: MAX_TEXT.slack };
  url.pathname = url.pathname.replace(DISCORD_PATH, "$1/slack");
  return { url, maxText: MAX_TEXT.discord };
}

async function perform({ services, attempt, input, beginSend }: StepContext): Promise<Performed> {
  const setting = settingOf(input.channel);
  const address = own(services.settings.variables, setting) ?? "";
  if (!/^https?:/i.test(address) || !URL.canParse(address)) {
    throw new StepFailure(`Set ${setting} to the address of a Slack-compatible webhook, and retry.`);
  }
  if (attempt.step.sent) throw new StepFailure(`The worker stopped while it was sending. ${UNCLEAR}`);

  const { url, maxText } = webhookAt(address);
  const redact = redactorOf({ [setting]: address }).text;
  async function tryLater(why: string, afterMs?: number): Promise<never> {
    attempt.noteSent(null);
    const wait = nextTry(attempt, `the webhook in ${setting}`, why, afterMs);
    throw wait ?? new StepFailure(`${setting} has not taken the message for an hour: ${why}`);
  }

  await beginSend();
  const message = String(input.text);
  const answer = await exchangeOnce(url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    // Without the half of a character that the cut may leave.
    body: JSON.stringify({ text: message.slice(0, maxText).replace(/\p{Surrogate}$/u, "") }),
    signal: AbortSignal.timeout(services.timeoutMs),
  }).catch((error: Unanswered) => {
    if (error.kind === "never sent") return tryLater(redact(error.message));
    throw new StepFailure(`${setting}: ${redact(error.message)}. ${UNCLEAR}`);
  });

  const { status } = answer;
  if (status === 429 || status === 503) return tryLater(`it answered ${status}`, answer.retryAfterMs);
  if (status >= 300) {
    const refusal = `The webhook in ${setting} answered ${status}: ${excerpt(redact(answer.text))}`;
    throw new StepFailure(status >= 500 ? `${refusal}. ${UNCLEAR}` : refusal, { code: status });
  }
  const warnings = message.length > maxText ? [`The text was cut to ${maxText} characters.`] : [];
  return { outcome: "notified", output: {}, warnings };
}
