/** The storm's waits: each is started by an issue, which is then closed in time, too late or never. */
import { setTimeout as sleep } from "node:timers/promises";
import { fence, markdown } from "../support/definitions.ts";

const WAIT_MS = 6000;
/** From opening to closing. Forges give times in seconds, so neither is close to the start or to the deadline. */
const CLOSINGS_MS = [1500, null, 1500, WAIT_MS + 1500];
/** No wait starts later than this before the stream's end. */
export const LONGEST_STORY_MS = WAIT_MS + 2000;

export const WAITING_DEFINITION = markdown(
  "trigger: { type: event, event_type: [gitea.issue.opened, github.issue.opened] }\ngovernance: { max_tasks_per_hour: 100000 }",
  fence(
    "rule",
    `id: unanswered
condition: event.issue_title.startsWith("wait")
wait: { for: ${WAIT_MS / 1000}s, key: "{{ event.issue_title }}", cancel_on: [gitea.issue.closed, github.issue.closed] }
task: { title: "task {{ event.issue_title }}" }`,
  ),
);

export interface Story {
  title: string;
  deadline: number;
  closedAt: number;
}

/** `open` and `close` give the forge's own times. */
export async function playStory(title: string, turn: number, open): Promise<Story> {
  const { openedAt, close } = await open();
  const after = CLOSINGS_MS[turn % CLOSINGS_MS.length];
  const closedAt = after === null ? Infinity : await sleep(after).then(close);
  return { title, deadline: openedAt + WAIT_MS, closedAt };
}

/** `closings` has the time at which a receiver first acknowledged each. `tasks` are the titles at the trackers. */
export function countWaits(stories: Story[], closings: Map<string, number>, tasks: string[]) {
  const hasActed = ({ title }: Story) => tasks.includes(`task ${title}`);
  const due = stories.filter(({ closedAt, deadline }) => closedAt >= deadline);
  const cancelled = stories.filter(({ title, deadline }) => closings.get(title) < deadline);
  const unheard = stories.filter((story) => !due.includes(story) && !cancelled.includes(story));
  return {
    due: due.length,
    lost: due.filter((story) => !hasActed(story)).length,
    actedTwice: stories.filter(({ title }) => tasks.filter((task) => task === `task ${title}`).length > 1).length,
    cancelled: cancelled.length,
    actedThoughCancelled: cancelled.filter(hasActed).length,
    // Closed in time, but that webhook was lost. While a receiver runs, only the next round of catch-up can tell.
    unheard: unheard.length,
    actedThoughUnheard: unheard.filter(hasActed).length,
  };
}
