/** Files that are not synced. They come in the request, and nothing is read from this machine's disk. */
import * as z from "zod";
import { checkDrafts } from "../../operations/drafts.ts";
import { backtest } from "../../operations/history/backtest.ts";
import { readSince } from "../../operations/since.ts";
import { requireScope } from "../../store/tokens.ts";
import { storeReader } from "../../worker/context/store-reader.ts";
import { jsonObject, optionalText, since, text } from "../fields.ts";
import { route } from "../route.ts";

const MAX_FILES_BYTES = 16 * 1024 * 1024;

const files = z.array(z.strictObject({ path: text, content: z.string() }));
const submission = {
  files,
  event_types: files.optional().describe("Files of event types, which count along with those in force."),
  actions: files.optional().describe("Files of actions, likewise. A git source can bring neither."),
  source: optionalText("The source that the files belong to. Default: that of `repository`, or else the operator's."),
  repository: optionalText("The address of the git repository that they are from."),
};

export const draftRoutes = [
  route("check", {
    at: "POST /api/check",
    scope: "read",
    command: "check --server",
    summary: "Check definition files against the event types, the actions and the policy in force",
    bodyLimit: MAX_FILES_BYTES,
    input: submission,
    answer: ({ store, input }) => checkDrafts(store, input),
  }),
  route("backtest", {
    at: "POST /api/backtest",
    scope: "read",
    command: "backtest --server",
    summary: "Show what definition files would have done. It writes nothing",
    bodyLimit: MAX_FILES_BYTES,
    input: {
      ...submission,
      since: since.default("30d"),
      context: jsonObject.optional().describe("Values that stand in for context sources, by name."),
      changed_only: z.boolean().optional().describe("Leave out the definitions that are the same as the synced ones."),
      live_context: z.boolean().optional().describe("Read the other context sources. Needs the scope `admin`."),
    },
    answer({ store, settings, caller, signal, input }) {
      // The files are the caller's, and would read with the service's own tokens.
      if (input.live_context) requireScope(caller, "admin");
      const reader = input.live_context ? () => storeReader(store, settings) : undefined;
      return backtest(store, { ...input, since: readSince(input.since), reader, signal });
    },
  }),
];
