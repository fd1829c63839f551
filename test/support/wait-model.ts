/** Random stories of causes and cancellations, and a model of their waits that shares no code with the product. */
import fc from "fast-check";
import { fence, markdown } from "./definitions.ts";

const happening = fc.record({
  minute: fc.nat(8),
  /** How many minutes after that it arrives. */
  late: fc.oneof(fc.constant(0), fc.nat(9)),
  job: fc.constantFrom("a", "a", "a", "b"),
  does: fc.constantFrom("start", "start", "start", "cancel", "both"),
  length: fc.nat(6),
});

/** Its events are in the order of arrival, and each has its place in that as its name. */
export const stories = fc.record({
  onRepeat: fc.constantFrom("keep", "restart"),
  events: fc
    .array(happening, { minLength: 2, maxLength: 10, size: "max" })
    .map((events) =>
      events
        .toSorted((a, b) => a.minute + a.late - b.minute - b.late)
        .map((one, index) => ({ ...one, name: `${index}` })),
    ),
});

/** Goes through the minutes one by one. Gives the waits in the order in which they began. */
export function modelOf({ onRepeat, events }) {
  const waits = [];
  for (let minute = 0; minute <= 20; minute++) {
    const timeIsUp = () => {
      for (const wait of waits) if (wait.status === "waiting" && wait.until === minute) wait.status = "elapsed";
    };
    timeIsUp();
    for (const { name, job, does, length } of events.filter((event) => event.minute === minute)) {
      const open = waits.find((wait) => wait.key === job && wait.status === "waiting");
      if (open && does !== "start") open.status = "cancelled";
      if (does === "cancel") continue;
      if (open?.status === "waiting" && onRepeat === "restart") open.status = "restarted";
      waits.push({ name, key: job, until: minute + length, status: open?.status === "waiting" ? "repeat" : "waiting" });
      timeIsUp();
    }
  }
  const having = (status) => waits.filter((wait) => wait.status === status);
  return {
    waits,
    titles: having("elapsed")
      .map(({ name }) => name)
      .sort(),
    totals: {
      waits_started: waits.length - having("repeat").length,
      waits_cancelled: having("cancelled").length,
      waits_restarted: having("restarted").length,
      waits_elapsed: having("elapsed").length,
      waits_open: 0,
      errors: 0,
    },
  };
}

/** The definition that the model describes. It has the name of its `on_repeat`. */
export function modelledDefinition(onRepeat: string, ...tests: object[]) {
  const cancel_on = ["ci.fixed", { event_type: "ci.build", condition: "event.ok" }];
  const rule = {
    id: "late",
    condition: `event.kind == "${onRepeat}"`,
    wait: { for: "{{ event.parts[0] }}", key: "{{ event.job }}", on_repeat: onRepeat, cancel_on },
    task: { repo: "acme/app", title: "{{ event.parts[1] }}" },
  };
  return markdown(
    `id: ${onRepeat}\ntrigger: { type: event, event_type: ci.build }`,
    fence("rule", JSON.stringify(rule)),
    ...tests.map((test) => fence("test", JSON.stringify(test))),
  );
}

export function eventOf({ name, job, does, length }, onRepeat: string) {
  const attributes = { kind: onRepeat, job, ok: does === "both", parts: [`${length}m`, name] };
  return { type: does === "cancel" ? "ci.fixed" : "ci.build", attributes };
}

/** A `test` fence that tells the story, and expects what the model says. It starts with an event that matches no rule. */
export function fenceOf(story, start: number) {
  const time = (minute) => new Date(start + minute * 60_000).toISOString();
  const { waits } = modelOf(story);
  const acting = waits.filter(({ status }) => status === "elapsed").sort((a, b) => a.until - b.until);
  return {
    at: time(0),
    event: { job: "none" },
    later: story.events.map((one) => {
      const { type, attributes } = eventOf(one, story.onRepeat);
      return { after: `${one.minute}m`, event_type: type, event: attributes };
    }),
    expect: {
      waits: waits.map(({ key, until, status }) => ({ key, until: time(until), status })),
      tasks: acting.map(({ name }) => ({ title: name })),
    },
  };
}
