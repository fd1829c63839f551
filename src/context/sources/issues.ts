import * as z from "zod";
import { defineSource } from "../descriptor.ts";
import { COSTLY_ISSUE_FIELDS, checkPlace, fetchList, issueValue, listKeys, readsOfList } from "../items.ts";
import { key } from "../keys.ts";

export const issues = defineSource({
  type: "issues",
  description: "The issues of a repository or of an organisation, newest first.",
  keys: () => ({ ...listKeys, pull_requests: key(z.boolean().default(false), "Whether pull requests are listed too") }),
  value: z.array(issueValue),
  costly: COSTLY_ISSUE_FIELDS,
  check: checkPlace,
  reads: (request) => readsOfList(request, !request.pull_requests),
  fetch: (request, services) => fetchList(request, request.pull_requests ? "both" : "issues", services),
});
