import * as z from "zod";
import { APPROVAL_STATUSES } from "../../engine/approvals.ts";
import { previewApproval } from "../../operations/approval-preview.ts";
import { decideApproval, listApprovals } from "../../operations/approvals.ts";
import { definitionFilter, optionalText, paging, statusFilter, text } from "../fields.ts";
import { route } from "../route.ts";

export const approvalRoutes = [
  route("listApprovals", {
    at: "GET /api/approvals",
    scope: "read",
    command: "approvals",
    summary: "List what waits or waited for a person, newest first",
    input: {
      ...paging,
      definition: definitionFilter,
      status: statusFilter(APPROVAL_STATUSES),
      run: optionalText("Only this run's."),
    },
    answer: ({ store, input }) => listApprovals(store, input),
  }),
  route("showApproval", {
    at: "GET /api/approvals/:id",
    scope: "read",
    command: "approvals",
    summary: "Show exactly what an approval would write",
    answer: ({ store, settings, caller, id }) => previewApproval(store, settings, id, { caller }),
  }),
  ...(["approve", "reject"] as const).map((verdict) =>
    route(verdict, {
      at: `POST /api/approvals/:id/${verdict}`,
      scope: "approve",
      command: verdict,
      summary: `${verdict === "approve" ? "Approve" : "Reject"} the tasks that wait for a person`,
      input: {
        tasks: z
          .array(z.union([text, z.int()]))
          .optional()
          .describe("Only these, by id or by number from 1."),
        reason: z.string().optional().describe("Why, for the record."),
      },
      answer: ({ store, caller, id, input }) =>
        decideApproval(store, caller, id, { verdict, tasks: input.tasks?.map(String), reason: input.reason }),
    }),
  ),
];
