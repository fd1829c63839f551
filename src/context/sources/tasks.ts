import * as z from "zod";
import { optional, text } from "../../language/definitions/schema.ts";
import { defineSource } from "../descriptor.ts";
import { key } from "../keys.ts";

export const tasks = defineSource({
  type: "tasks",
  description:
    "The issues that a definition has made, oldest first and at most 10,000, in the repositories that the policy lets " +
    "this one read. They come from the ledger, as it stands before the run's own steps.",
  keys: () => ({
    definition: key(optional(text), "Its id. Default: this definition", "text"),
    state: key(z.enum(["open", "closed", "all"]).default("all"), "`open`, `closed` or `all`"),
  }),
  value: z.array(
    z.object({
      tracker: z.string(),
      repo: z.string(),
      private: z.boolean().describe("Also true where no forge can say"),
      number: z.int(),
      key: z.string().describe("Empty without one"),
      title: z.string().describe("Empty once a closed task has been pruned"),
      state: z.string().describe("As [last seen](chains.md#which-changes-are-seen): `open` or `closed`"),
      url: z.string(),
    }),
  ),
  reads: () => ({ kind: "definition", key: "definition", repositoryOf: (task) => task }),
  fetch: ({ definition, state }, { readTasks }) =>
    readTasks(String(definition), state === "all" ? ["open", "closed"] : [state], 10_000),
});
