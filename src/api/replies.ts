/**
 * What each route answers, by its name. The type checker holds the handlers to this, and `replies.json`, which the
 * OpenAPI document shows, is generated from it: `npx vitest run test/unit/api/replies.test.ts -u`.
 */
import type { DefinitionStatus } from "../language/definition.ts";
import type { ApprovalItem } from "../operations/approvals.ts";
import type { ConnectReport } from "../operations/connect.ts";
import type { DefinitionItem } from "../operations/definitions.ts";
import type { EventItem, ParkedItem } from "../operations/events.ts";
import type { Page } from "../operations/paging.ts";
import type { Decided } from "../operations/run-control.ts";
import type { RunDetail, RunItem } from "../operations/runs.ts";
import type { Backfill, ScheduleItem } from "../operations/schedules.ts";
import type { SyncReport } from "../operations/sync.ts";
import type { TaskItem } from "../operations/tasks.ts";
import type { TokenItem } from "../operations/tokens.ts";

type Decision = ApprovalItem & { changed: string[] };

export interface Replies {
  listEvents: Page<EventItem>;
  publishEvent: { event_id: string; type: string };
  listParked: Page<ParkedItem>;
  retryParked: { id: string };
  discardParked: { id: string };

  listDefinitions: Page<DefinitionItem>;
  pauseDefinition: { id: string; status: DefinitionStatus };
  resumeDefinition: { id: string; status: DefinitionStatus };
  syncDefinitions: SyncReport;
  syncEventTypes: SyncReport;

  listSchedules: Page<ScheduleItem>;
  backfillSchedule: Backfill;
  cancelSchedule: { id: string; status: "cancelled"; at: string };

  listRuns: Page<RunItem>;
  showRun: RunDetail;
  pauseRun: { id: string; paused: boolean };
  resumeRun: { id: string; paused: boolean };
  cancelRun: { id: string };
  rollBackRun: { id: string };
  retryRun: { runs: string[] };
  retryRuns: { runs: string[] };

  listTasks: Page<TaskItem>;
  releaseTasks: Decided;
  discardTasks: Decided;
  closeTasks: { items: TaskItem[]; run_id: string | null };

  listApprovals: Page<ApprovalItem>;
  showApproval: ApprovalItem;
  approve: Decision;
  reject: Decision;

  listTokens: Page<TokenItem>;
  createToken: TokenItem & { token: string };
  revokeToken: TokenItem;

  connectForge: ConnectReport;
  showOpenApi: object;
}
