import type { Check } from "../../common/finding.ts";
import { type Health, needsAttention } from "../../operations/doctor/health.ts";
import { glance } from "../../operations/overview.ts";
import { type Content, html } from "../view/html.ts";
import { link } from "../view/links.ts";
import * as ui from "../view/parts.ts";
import type { View, Visit } from "../visit.ts";

/** Each status's word and tone, the most pressing first. */
const BADGES: Record<Check["status"], [label: string, tone: string]> = {
  failed: ["Failed", "bad"],
  unknown: ["Not checked", "waiting"],
  warning: ["Warning", "waiting"],
  ok: ["OK", "good"],
  skipped: ["Skipped", "plain"],
};
const ORDER = Object.keys(BADGES);
const NAMES: Record<string, string> = { nats: "NATS", sync: "Last sync", context: "Connections" };
/** A result that is younger was made for this page. */
const FRESH_MS = 15_000;

export async function healthPage({ store, health }: Visit): Promise<View> {
  const { checks } = await health(glance(store));
  return {
    title: "Health",
    lead: [
      "The checks of ",
      ui.code("activity-core doctor"),
      ", except those of the settings and of Temporal's namespace. Servers are asked at most every 10 seconds. Trackers and the model are asked every 5 minutes, or every minute while one has trouble.",
    ],
    body: ui.card(
      "All checks",
      ui.table(checks, {
        Check: (check) => (check.link ? link(check.link, subjectOf(check)) : subjectOf(check)),
        Status: badge,
        Finding: ({ message }) => ui.message(message),
        Checked: ({ checked_at }) => ui.relativeTime(checked_at),
      }),
    ),
  };
}

/** The Overview's card. */
export function attentionCard({ checks }: Health): Content {
  const concerns = checks.filter(needsAttention).sort((a, b) => ORDER.indexOf(a.status) - ORDER.indexOf(b.status));
  const advice = checks.filter((check) => check.advice);
  const list = (items: Check[]): Content => ui.padded(html`<ul class="plain-list concerns">${items.map(item)}</ul>`);
  const [oldest] = checks.map(({ checked_at }) => checked_at).sort();
  return ui.card(
    "Needs attention",
    [
      concerns.length > 0
        ? list(concerns)
        : ui.empty(
            "Nothing needs attention",
            oldest && ["The oldest of the checks is from ", ui.relativeTime(oldest), "."],
          ),
      advice.length > 0 && html`<div class="advice">${list(advice)}</div>`,
    ],
    link("health", "All checks"),
  );
}

function item(check: Check): Content {
  const isOld = Date.now() - Date.parse(check.checked_at) > FRESH_MS;
  return html`<li>
    <div class="row apart"><span>${link(check.link ?? "health", subjectOf(check))}</span>${badge(check)}</div>
    ${ui.note([ui.message(check.message), isOld && [" Checked ", ui.relativeTime(check.checked_at), "."]])}
  </li>`;
}

function subjectOf({ subject, check }: Check): string {
  return subject ?? NAMES[check] ?? check.charAt(0).toUpperCase() + check.slice(1);
}

function badge({ status, advice }: Check): Content {
  const [label, tone] = advice ? ["Advice", "plain"] : BADGES[status];
  return html`<span class="badge ${tone}">${label}</span>`;
}
