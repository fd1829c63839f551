import type { JsonSchema } from "./json.ts";

/** What the checker and the planner need to know of an action, built in or the operator's. */
export interface ActionSignature {
  name: string;
  version: number;
  status: "draft" | "published" | "retired";
  description: string;
  /** A string property with `contentMediaType: text/markdown` gets event text made inert as it is filled in. */
  input: JsonSchema;
  output: JsonSchema;
}
