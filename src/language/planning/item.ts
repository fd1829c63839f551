import type { Json } from "../../common/json.ts";
import type { Plan } from "../plan.ts";
import type { Frame } from "./frame.ts";

export type Match = Pick<Plan, "steps" | "waits">;

/** An item of `for_each` as it is being planned. One that the condition leaves out has neither a match nor an error. */
export type Item = { id: string; value: Json; frame: Frame; match?: Match; error?: Error };
