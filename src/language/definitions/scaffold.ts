/** The text of a definition to start from. It passes `check` and its own test as it is. */

import { stringify } from "yaml";
import type { Vocabulary } from "../catalogue.ts";
import { typesNamed } from "../events/forge-types.ts";
import { describeType } from "../expressions/types.ts";

/** At most one of them. */
export interface ScaffoldTrigger {
  event?: string;
  cron?: string;
  every?: string;
  manual?: boolean;
}

interface Parts {
  frontmatter: string;
  notes: string;
  condition: string;
  title: string;
  /** Empty when the task goes to the event's repository. */
  repo: string;
  given: string;
  expectedTitle: string;
}

const FIXED_REPO = "  repo: acme/app # the repository that gets the issue\n";

function scalar(text: string): string {
  return stringify(text, { lineWidth: 0, blockQuote: false }).trimEnd();
}

export function scaffold(id: string, trigger: ScaffoldTrigger, vocabulary: Vocabulary): string {
  const parts = partsFor(trigger, vocabulary);
  return `---
id: ${scalar(id)}
status: draft # it runs once this is active
${parts.frontmatter}
---
Say here what this is for, and whom to ask about it.
${parts.notes}
\`\`\`rule
id: open
${parts.condition}task:
${parts.repo}  title: "${parts.title}"
  body: |
    - [ ] Say what is to be done
\`\`\`

\`\`\`test
name: it opens a task
${parts.given}
expect:
  tasks:
    - repo: acme/app
      title: ${parts.expectedTitle}
\`\`\`
`;
}

function partsFor({ event = "forge.push", cron, every, manual }: ScaffoldTrigger, vocabulary: Vocabulary): Parts {
  const plain = { notes: "", condition: "", repo: FIXED_REPO };
  if (manual) {
    return {
      ...plain,
      frontmatter: "trigger:\n  type: manual\nparams:\n  subject:\n    type: string\n    description: What it is about",
      title: "Look into {{ params.subject }}",
      given: "params: { subject: the backups }",
      expectedTitle: "Look into the backups",
    };
  }
  if (cron !== undefined || every !== undefined) {
    const calendar = cron === undefined ? `interval\n  every: ${scalar(every ?? "")}` : `cron\n  cron: ${scalar(cron)}`;
    return {
      ...plain,
      frontmatter: `trigger:\n  type: ${calendar}\n  timezone: UTC`,
      title: "Chore for {{ now.format('yyyy-MM-dd') }}",
      given: "at: 2027-01-04 09:00",
      expectedTitle: "Chore for 2027-01-04",
    };
  }

  const attributes = typesNamed(event, vocabulary.eventTypes)[0]?.attributes ?? {};
  const list = Object.entries(attributes).map(([name, { type }]) => `event.${name}: ${describeType(type)}\n`);
  const fromEvent = {
    frontmatter: `trigger:\n  type: event\n  event_type: ${scalar(event)}`,
    notes: `\n<!-- What conditions and {{ }} can read:\n${list.join("")}-->\n`,
  };
  if (!attributes.repo_full_name) {
    const title = "Follow up on {{ run.event_type }}";
    return { ...plain, ...fromEvent, title, given: "event: {}", expectedTitle: `Follow up on ${event.toLowerCase()}` };
  }
  return {
    ...fromEvent,
    condition: 'condition: event.repo_full_name.startsWith("acme/") # put your organisation here, and in the test\n',
    repo: "",
    title: "Follow up in {{ event.repo_full_name }}",
    given: "event: { repo_full_name: acme/app }",
    expectedTitle: "Follow up in acme/app",
  };
}
