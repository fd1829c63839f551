/** `notify`: a message to a Slack-compatible webhook. Those take no idempotency key, so it is sent at most once. */
import { HOUR } from "../../language/duration.ts";
import { own } from "../../language/expressions/types.ts";
import { redactorOf } from "../../redact.ts";
import { StepWait } from "../../trackers/ledger/attempt.ts";
import { inMs } from "../../waits.ts";
import { type ActionHandler, type Performed, type StepContext, StepFailure } from "./handler.ts";
import { exchangeOnce, type Unanswered } from "./operator/exchange.ts";
import { excerpt } from "./operator/runner.ts";
import { countStep } from "./tracker-step.ts";

/** Slack cuts a longer one itself. */
const MAX_TEXT = 40_000;
const GIVE_UP_AFTER_MS = HOUR;
const UNCLEAR = "The message may have been posted, so it is not sent again unless you use `retry`.";

function settingOf(channel: unknown): string {
  const name = typeof channel === "string" ? channel.replace(/^#/, "").toUpperCase().replace(/\W/g, "_") : "DEFAULT";
  return name === "DEFAULT" ? "NOTIFY_URL" : `NOTIFY_URL_${name}`;
}

async function perform(context: StepContext): Promise<Performed> {
  const { services, attempt, input } = context;
  const setting = settingOf(input.channel);
  const address = own(services.settings.variables, setting) ?? "";
  if (!/^https?:/i.test(address) || !URL.canParse(address)) {
    throw new StepFailure(`Set ${setting} to the address of a Slack-compatible webhook, and retry.`);
  }
  if (Object(attempt.step.decision).sent) throw new StepFailure(`The worker stopped while it was sending. ${UNCLEAR}`);
  await countStep(context);

  const redact = redactorOf({ [setting]: address }).text;
  async function tryLater(why: string, afterMs?: number): Promise<never> {
    const waited = Date.now() - (attempt.step.waiting_since?.getTime() ?? Date.now());
    if (waited > GIVE_UP_AFTER_MS) throw new StepFailure(`${setting} has not taken the message for an hour: ${why}`);
    await attempt.update({ decision: { sent: false } });
    const until = afterMs ? inMs(Math.min(Math.max(afterMs, 1000), GIVE_UP_AFTER_MS)) : undefined;
    throw new StepWait(`the webhook in ${setting}: ${why}`, until);
  }

  await attempt.renew();
  await attempt.update({ decision: { sent: true } });
  const text = String(input.text);
  const answer = await exchangeOnce(new URL(address), {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ text: text.slice(0, MAX_TEXT) }),
    signal: AbortSignal.timeout(services.timeoutMs),
  }).catch((error: Unanswered) => {
    if (error.kind === "never sent") return tryLater(redact(error.message));
    throw new StepFailure(`${setting}: ${redact(error.message)}. ${UNCLEAR}`);
  });

  const { status } = answer;
  if (status === 429 || status === 503) return tryLater(`it answered ${status}`, answer.retryAfterMs);
  if (status >= 300) {
    const message = `The webhook in ${setting} answered ${status}: ${excerpt(redact(answer.text))}`;
    throw new StepFailure(status >= 500 ? `${message}. ${UNCLEAR}` : message, { code: status });
  }
  const losses = text.length > MAX_TEXT ? [`The text was cut to ${MAX_TEXT} characters.`] : [];
  return { outcome: "notified", output: {}, losses };
}

export const NOTIFY_HANDLER: ActionHandler = { perform };
