/**
 * What each route answers, by its name. The type checker holds the handlers to this, and the build generates the
 * schemas of the OpenAPI document from it.
 */
import type { ChangeReport } from "../common/change.ts";
import type { ActionItem } from "../operations/actions.ts";
import type { Activity } from "../operations/activity.ts";
import type { PreviewedApproval } from "../operations/approval-preview.ts";
import type { ApprovalItem, DecidedApproval } from "../operations/approvals.ts";
import type { ConnectReport } from "../operations/connect.ts";
import type { DefinitionItem, PauseChange } from "../operations/definitions.ts";
import type { RefusalPage } from "../operations/deliveries.ts";
import type { Health } from "../operations/doctor/health.ts";
import type { CheckReport } from "../operations/drafts.ts";
import type { ListedEvent, ParkedItem } from "../operations/events.ts";
import type { Explanation } from "../operations/explain/explain.ts";
import type { Decided } from "../operations/held-steps.ts";
import type { Backtest } from "../operations/history/backtest.ts";
import type { Replay } from "../operations/history/replay.ts";
import type { DryRun, StartedRun } from "../operations/manual-runs.ts";
import type { Overview } from "../operations/overview.ts";
import type { Page } from "../operations/paging.ts";
import type { RepositoryItem } from "../operations/repositories/list.ts";
import type { Cancelled, CancelledDefinition, Retried, RunChange } from "../operations/run-control.ts";
import type { RunItem } from "../operations/run-items.ts";
import type { RunReport } from "../operations/run-report.ts";
import type { RunDetail } from "../operations/runs.ts";
import type { Backfill, ScheduleItem } from "../operations/schedules.ts";
import type { TaskItem } from "../operations/tasks.ts";
import type { NewToken, TokenItem } from "../operations/tokens.ts";
import type { WaitItem } from "../operations/wait-items.ts";
import type { SyncReport } from "../sync/report.ts";

export interface Replies {
  listEvents: Page<ListedEvent>;
  publishEvent: { event_id: string; type: string };
  listParked: Page<ParkedItem>;
  retryParked: ChangeReport & { id: string };
  discardParked: ChangeReport & { id: string };

  explain: Explanation;
  listDeliveries: RefusalPage;
  replay: Replay;
  check: CheckReport;
  backtest: Backtest;

  listDefinitions: Page<DefinitionItem>;
  listRepositories: Page<RepositoryItem>;
  listActions: Page<ActionItem>;
  pauseDefinition: PauseChange;
  resumeDefinition: PauseChange;
  syncDefinitions: SyncReport;
  syncEventTypes: SyncReport;

  listSchedules: Page<ScheduleItem>;
  backfillSchedule: Backfill;
  cancelSchedule: { id: string; status: "cancelled"; at: string };

  runDefinition: RunDetail & StartedRun;
  dryRunDefinition: DryRun;
  listRuns: Page<RunItem>;
  showRun: RunReport;
  pauseRun: RunChange & { paused: boolean };
  resumeRun: RunChange & { paused: boolean };
  cancelRun: Cancelled;
  rollBackRun: RunChange;
  retryRun: Retried;
  retryRuns: Retried;
  cancelRuns: CancelledDefinition;

  listWaits: Page<WaitItem>;
  showWait: WaitItem;
  cancelWait: WaitItem & ChangeReport;

  listTasks: Page<TaskItem>;
  releaseTasks: Decided;
  discardTasks: Decided;
  closeTasks: { items: TaskItem[]; run_id: string | null };

  listApprovals: Page<ApprovalItem>;
  showApproval: PreviewedApproval;
  approve: DecidedApproval;
  reject: DecidedApproval;

  listTokens: Page<TokenItem>;
  createToken: NewToken;
  revokeToken: TokenItem;

  showHealth: Health;
  showOverview: Overview;
  showActivity: Activity;
  connectForge: ConnectReport;
  showOpenApi: object;
}
