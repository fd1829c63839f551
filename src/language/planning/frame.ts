/** What one rule sees for one item. Context and cut-short lists are loaded only once an expression needs them. */
import type { ContextSource } from "../definition.ts";
import { messageOf } from "../errors.ts";
import type { ValueType } from "../event.ts";
import { Budget, RULE_WORK } from "../expressions/budget.ts";
import { ExpressionError } from "../expressions/error.ts";
import { type Path, Scope } from "../expressions/scope.ts";
import type { Json, JsonObject } from "../json.ts";
import type { ContextRequest, Snapshot } from "../plan.ts";
import { compiledFor, pathsIn } from "./compiled.ts";
import { needsNetwork, requestFor } from "./context.ts";
import type { RunState } from "./run-state.ts";
import type { Narrowing } from "./scope-types.ts";
import { eventsOf, NOT_KNOWN, NoEventError, reaches, typesOf, valuesOf } from "./setting.ts";

/** For each item, setting up one context source. */
const SOURCE_WORK = 50;

/** A value that must be loaded before it is read. */
interface Need {
  isReadBy(path: Path): boolean;
  remote: boolean;
  load(): Promise<void>;
  /** How the message starts when loading fails. */
  failure: string;
  loading?: Promise<void>;
  /** What reading it throws. Null once it is there. */
  error: Error | null;
}

export class Frame {
  readonly scope: Scope;
  /** What has been fetched for this frame, and for the list that its item came from. */
  readonly requests: ContextRequest[];
  readonly #run: RunState;
  readonly #place: Narrowing;
  readonly #sources: ContextSource[];
  readonly #types: Record<string, ValueType>;
  readonly #loaded: Snapshot;
  readonly #needs: Need[] = [];

  /** `place` is a rule or an instruction. Without `of`, the frame is for no item in particular. */
  constructor(run: RunState, place: Narrowing, of?: { parent: Frame; item: Json }) {
    const { definition, cause } = run.setting;
    this.#run = run;
    this.#place = place;
    this.#sources = [...definition.context_sources, ...(place.context_sources ?? [])];
    this.requests = [...(of?.parent.requests ?? [])];
    this.#types = of ? of.parent.#types : typesOf(run.setting, place);
    this.#loaded = { item: of?.item ?? null, context: {}, lists: [] };
    const attributes = this.#addListNeeds();
    for (const source of this.#sources) this.#addSourceNeed(source);

    const guard = (path: Path): void => {
      if (path[0] === "item" && !of) throw NOT_KNOWN;
      if (cause.kind !== "event" && /^events?$/.test(path[0])) throw new NoEventError("this run has no event");
      for (const need of this.#needs) if (need.error && need.isReadBy(path)) throw need.error;
    };
    const { item, context } = this.#loaded;
    this.scope = new Scope(
      { ...valuesOf(run.setting, attributes), context, item },
      {
        types: this.#types,
        timezone: definition.timezone,
        budget: of?.parent.scope.budget ?? new Budget(RULE_WORK, run.work),
        converted: run.converted,
        guard,
      },
    );
  }

  forItem(item: Json): Frame {
    this.scope.budget.spend(this.#sources.length * SOURCE_WORK);
    return new Frame(this.#run, this.#place, { parent: this, item });
  }

  /** Evaluates with as little as will do: with nothing more loaded, then with what is local, then with the rest. */
  async settle<Result>(paths: readonly Path[], evaluate: () => Result): Promise<Result> {
    for (const remote of [false, true]) {
      const needs = readBy(this.#needs, paths).filter((need) => need.remote === remote && need.error === NOT_KNOWN);
      if (needs.length === 0) continue;
      try {
        return evaluate();
      } catch {
        await loadAll(needs);
      }
    }
    return evaluate();
  }

  /** Loads in parallel all that the paths may read. A failure is kept, and thrown only if its value is read. */
  load(paths: readonly Path[]): Promise<unknown> {
    return loadAll(readBy(this.#needs, paths));
  }

  /** As much of what was loaded as the paths may read. */
  snapshot(paths: readonly Path[]): Snapshot {
    for (const need of readBy(this.#needs, paths)) if (need.error) throw need.error;
    const { item, context, lists } = this.#loaded;
    const sources = Object.entries(context).filter(([name]) => paths.some((path) => reaches(path, "context", name)));
    return {
      item: paths.some(([variable]) => variable === "item") ? item : null,
      context: Object.fromEntries(sources),
      lists: paths.some(([variable]) => /^events?$/.test(variable)) ? structuredClone(lists) : [],
    };
  }

  /** Returns the events' attributes, in which each cut-short list is replaced when it has been loaded. */
  #addListNeeds(): JsonObject[] {
    return eventsOf(this.#run.setting.cause, this.#place.on).map((event, index, events) => {
      const whole: JsonObject = {};
      const attributes = event.incomplete ? { ...event.attributes } : event.attributes;
      this.#loaded.lists.push(whole);
      for (const name of event.incomplete ?? []) {
        // An element of `events` can be reached through any variable, so go by whether the rule has the name at all.
        const isNamed = JSON.stringify(this.#place).includes(name);
        this.#needs.push({
          isReadBy: (path) =>
            path[0] === "events" ? isNamed : index === events.length - 1 && reaches(path, "event", name),
          remote: true,
          load: async () => {
            whole[name] = await this.#run.wholeList(event, name);
            attributes[name] = whole[name];
          },
          failure: `event.${name} is incomplete: the sender cut the list short, and the rest could not be fetched`,
          error: NOT_KNOWN,
        });
      }
      return attributes;
    });
  }

  #addSourceNeed(source: ContextSource): void {
    const { setting, inputs } = this.#run;
    const earlier = [...this.#needs];
    const resolve = async (): Promise<Json> => {
      if (!needsNetwork(source, inputs.context)) return this.#run.local(source);
      await loadAll(readBy(earlier, pathsIn(source, compiledFor(setting.definition))));
      const request = requestFor(source, setting, this.scope);
      const value = await this.#run.fetch(request);
      this.requests.push(request);
      return value;
    };
    this.#needs.push({
      isReadBy: (path) => reaches(path, "context", source.name),
      remote: needsNetwork(source, inputs.context),
      load: async () => {
        this.#loaded.context[source.name] = await resolve();
      },
      failure: `the context source "${source.name}" failed`,
      error: NOT_KNOWN,
    });
  }
}

function readBy(needs: Need[], paths: readonly Path[]): Need[] {
  return needs.filter((need) => paths.some(need.isReadBy));
}

function loadAll(needs: Need[]): Promise<unknown> {
  for (const need of needs) need.loading ??= loadOne(need);
  return Promise.all(needs.map((need) => need.loading));
}

async function loadOne(need: Need): Promise<void> {
  try {
    await need.load();
    need.error = null;
  } catch (error) {
    need.error = error instanceof NoEventError ? error : new ExpressionError(`${need.failure}: ${messageOf(error)}`);
  }
}
