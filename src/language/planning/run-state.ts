import pLimit from "p-limit";
import type { Json } from "../../common/json.ts";
import type { ContextSource } from "../definition.ts";
import type { EventEnvelope } from "../event.ts";
import { Budget, RUN_WORK } from "../expressions/budget.ts";
import type { ContextRequest, PlanInputs } from "../plan.ts";
import { localValue, requestKey } from "./context.ts";
import type { Evaluation } from "./evaluation.ts";

const MAX_PARALLEL_REQUESTS = 16;
/** The most items and steps of a run. They take much memory and little work, so the limit on work does not bound them. */
const MAX_PARTS = 100_000;

/** What the rules of one run share: their limits, each request and each converted value. */
export class RunState {
  readonly converted = new Map<object, unknown>();
  readonly work = new Budget(RUN_WORK);
  readonly parts = new Budget(MAX_PARTS);
  readonly #answers = new Map<unknown, Promise<Json>>();
  readonly #limit = pLimit(MAX_PARALLEL_REQUESTS);

  constructor(
    readonly evaluation: Evaluation,
    readonly inputs: PlanInputs,
  ) {}

  whyTooLarge(): string | null {
    if (this.parts.exhausted) return `the rules together have more than ${MAX_PARTS} items and steps: narrow for_each`;
    return this.work.exhausted ? "the rules together take more work than a run is allowed: split the definition" : null;
  }

  local(source: ContextSource): Promise<Json> {
    return this.#once(source, async () => localValue(source, this.evaluation));
  }

  fetch(request: ContextRequest): Promise<Json> {
    return this.#once(requestKey(request), () => this.#limit(() => this.inputs.fetchContext(request)));
  }

  /** `guardPlan` sees to it that each is fetched once. */
  wholeList(event: EventEnvelope, attribute: string): Promise<Json> {
    return this.#limit(() => this.inputs.completeList(event, attribute));
  }

  #once(key: unknown, ask: () => Promise<Json>): Promise<Json> {
    const answer = this.#answers.get(key) ?? ask();
    this.#answers.set(key, answer);
    return answer;
  }
}
