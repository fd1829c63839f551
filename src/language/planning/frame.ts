/** What one rule sees for one item. Context and cut-short lists are loaded only once an expression needs them. */

import { messageOf } from "../../common/errors.ts";
import type { Json, JsonObject } from "../../common/json.ts";
import type { ContextSource } from "../definition.ts";
import type { ValueType } from "../event.ts";
import { attributesOf } from "../events/forge.ts";
import { Budget, RULE_WORK } from "../expressions/budget.ts";
import { ExpressionError } from "../expressions/error.ts";
import type { Expression } from "../expressions/expression.ts";
import { type Path, Scope } from "../expressions/scope.ts";
import { own } from "../expressions/types.ts";
import type { ContextRequest, Snapshot } from "../plan.ts";
import { compiledFor, pathsIn } from "./compiled.ts";
import { needsNetwork, requestFor } from "./context.ts";
import { eventsOf, NOT_KNOWN, NoEventError, reaches, typesOf, valuesOf } from "./evaluation.ts";
import type { RunState } from "./run-state.ts";
import type { RuleScope } from "./scope-types.ts";
import { inPart } from "./step-input.ts";

/** What it costs a rule's budget to set up one context source for one item. */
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
  readonly #rule: RuleScope;
  readonly #sources: ContextSource[];
  readonly #types: Record<string, ValueType>;
  readonly #loaded: Snapshot;
  readonly #needs: Need[] = [];

  /** `rule` may also be an instruction. Without `of`, the frame is for no item in particular. */
  constructor(run: RunState, rule: RuleScope, of?: { parent: Frame; item: Json }) {
    const { definition, cause } = run.evaluation;
    this.#run = run;
    this.#rule = rule;
    this.#sources = [...definition.context_sources, ...(rule.context_sources ?? [])];
    this.requests = [...(of?.parent.requests ?? [])];
    this.#types = of ? of.parent.#types : typesOf(run.evaluation, rule);
    this.#loaded = { item: of?.item ?? null, context: {}, lists: [] };
    const attributes = this.#addListNeeds();
    const { context: standIns, contextOfItem } = run.inputs;
    for (const source of definition.context_sources) this.#addSourceNeed(source, standIns);
    const ofItem = (of && contextOfItem?.(of.item)) ?? {};
    for (const source of rule.context_sources ?? []) this.#addSourceNeed(source, { ...standIns, ...ofItem });

    const guard = (path: Path): void => {
      if (path[0] === "item" && !of) throw NOT_KNOWN;
      if (cause.kind !== "event" && /^events?$/.test(path[0])) throw new NoEventError("this run has no event");
      for (const need of this.#needs) if (need.error && need.isReadBy(path)) throw need.error;
    };
    const { item, context } = this.#loaded;
    this.scope = new Scope(
      { ...valuesOf(run.evaluation, attributes), context, item },
      {
        types: this.#types,
        calendar: definition,
        budget: of?.parent.scope.budget ?? new Budget(RULE_WORK, run.work),
        converted: run.converted,
        guard,
      },
    );
  }

  forItem(item: Json): Frame {
    this.scope.budget.spend(this.#sources.length * SOURCE_WORK);
    return new Frame(this.#run, this.#rule, { parent: this, item });
  }

  /**
   * Tries first with nothing more loaded, then with what needs no network, then with all that the paths may read.
   * An error's message starts with `label`.
   */
  async evaluate<Result>(label: string, paths: readonly Path[], evaluate: () => Result): Promise<Result> {
    for (const remote of [false, true]) {
      const needs = readBy(this.#needs, paths).filter((need) => need.remote === remote && need.error === NOT_KNOWN);
      if (needs.length === 0) continue;
      try {
        return evaluate();
      } catch {
        await loadAll(needs);
      }
    }
    return inPart(label, evaluate);
  }

  async holds(condition: Expression | null, label = "condition"): Promise<boolean> {
    return condition === null || this.evaluate(label, condition.paths, () => condition.test(this.scope));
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
    return eventsOf(this.#run.evaluation.cause, this.#rule.on).map((event, index, events) => {
      const whole: JsonObject = {};
      const attributes = event.incomplete ? { ...attributesOf(event) } : attributesOf(event);
      this.#loaded.lists.push(whole);
      for (const name of event.incomplete ?? []) {
        // An element of `events` can be reached through any variable, so go by whether the rule has the name at all.
        const isNamed = JSON.stringify(this.#rule).includes(name);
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

  #addSourceNeed(source: ContextSource, standIns: JsonObject = {}): void {
    const { evaluation } = this.#run;
    const earlier = [...this.#needs];
    const resolve = async (): Promise<Json> => {
      const standIn = own(standIns, source.name);
      if (standIn !== undefined) return standIn;
      if (!needsNetwork(source)) return this.#run.local(source);
      await loadAll(readBy(earlier, pathsIn(source, compiledFor(evaluation.definition))));
      const request = requestFor(source, evaluation, this.scope);
      const value = await this.#run.fetch(request);
      this.requests.push(request);
      return value;
    };
    this.#needs.push({
      isReadBy: (path) => reaches(path, "context", source.name),
      remote: needsNetwork(source, standIns),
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
