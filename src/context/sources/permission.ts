import * as z from "zod";
import { optional, text } from "../../language/definitions/schema.ts";
import { defineSource } from "../descriptor.ts";
import { key, repo, tracker } from "../keys.ts";

export const permission = defineSource({
  type: "permission",
  description:
    "What a user may do in a repository: `none`, `read`, `write` or `admin`. See [permissions](#permissions).",
  keys: () => ({ tracker, repo, user: key(optional(text), "Default: the event's `sender`", "text") }),
  value: z.enum(["none", "read", "write", "admin"]),
  check(source, checker, path) {
    if (source.user !== null) return;
    source.user = "{{ event.sender }}";
    const lacking = checker.causes("sender").length;
    if (lacking > 0 && lacking === checker.causes().length) {
      checker.yaml.report(path, '"user" is required, because no trigger here brings an event with a sender');
    }
  },
  reads: () => ({ kind: "repository", key: "repo", issuesOnly: false }),
  fetch: async ({ repo, user }, { readForge }) =>
    user ? readForge({ bytes: Infinity }, (forge, call) => forge.permissionOf(repo, user, call)) : "none",
});
