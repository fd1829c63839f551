# Example alerts. Every process reports the same figures of the whole service, hence max and min.
# Each installation is a job whose name begins with activity-core. An alert on those figures goes on for a while
# without them (Prometheus 2.42 or later), and by then ActivityCoreFiguresMissing has taken over.
groups:
  - name: activity-core
    rules:
      - alert: ActivityCoreDown
        expr: up{job=~"activity-core.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: "Run `activity-core doctor` there."

      - alert: ActivityCoreNotScraped
        expr: absent(up{job=~"activity-core.*"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Prometheus has no target of activity-core"
          description: "Add one, in a job whose name begins with activity-core."

      - alert: ActivityCoreFiguresMissing
        expr: max by (job) (activity_ready) unless max by (job) (activity_runs_due)
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "No process can read the service's figures, so the other alerts are blind"
          description: "Postgres is slow or away, or only receivers are scraped. Run `activity-core doctor`."

      - alert: ActivityCoreNotReady
        expr: activity_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot do its work"
          description: "Its /readyz names the cause."

      - alert: ActivityCoreNoWorker
        expr: min by (job) (activity_worker_seen_seconds) > 60
        for: 2m
        keep_firing_for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No worker reaches Temporal, so nothing runs"
          description: "Start a worker, or see its log."

      - alert: ActivityCoreDeliveriesNotStored
        expr: sum by (job) (increase(activity_refused_deliveries_total{status="503"}[10m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "Deliveries were refused with 503"
          description: "The service's log has the cause. Have the senders send them again."

      - alert: ActivityCoreScheduleOverdue
        expr: max by (job) (activity_schedules_overdue) > 0
        for: 5m
        keep_firing_for: 5m
        labels: { severity: critical }
        annotations:
          summary: "A schedule is overdue"
          description: "See `activity-core schedules`."

      - alert: ActivityCoreEventsWaiting
        expr: >-
          (min by (job) (min_over_time(activity_bus_backlog[10m])) > 0
          or min by (job) (min_over_time(activity_outbox_backlog[10m])) > 0)
          unless sum by (job) (increase(activity_events_total[10m])) > 0
        for: 5m
        keep_firing_for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Events wait, and no router takes any"
          description: "Start a router, or see its log."

      - alert: ActivityCoreBacklog
        expr: max by (job) (activity_bus_backlog) > 10000 or max by (job) (activity_oldest_due_run_seconds) > 300
        for: 10m
        keep_firing_for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Events or runs come faster than they are handled"
          description: "Add routers or workers, or raise WORKER_CONCURRENCY."

      - alert: ActivityCoreTrackerPaused
        expr: max by (job) (activity_trackers_paused) > 0
        for: 15m
        keep_firing_for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Writes to a tracker are waiting"
          description: "`activity-core doctor` gives the cause."

      - alert: ActivityCoreDefinitionFailing
        expr: max by (job) (activity_definitions_failing) > 0
        for: 5m
        keep_firing_for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A definition keeps failing"
          description: "See `activity-core runs --status failed`."

      - alert: ActivityCoreRunsFailed
        expr: sum by (job) (increase(activity_runs_total{status="failed"}[1h])) > 0
        labels: { severity: info }
        annotations:
          summary: "Runs failed in the last hour"
          description: "See `activity-core runs --status failed`."

      - alert: ActivityCoreBrokenFile
        expr: max by (job) (activity_definitions_broken) > 0 or max by (job) (activity_repositories_broken) > 0
        for: 30m
        keep_firing_for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A change is not in force, since its file is broken or cannot be fetched"
          description: "See `activity-core definitions` and `activity-core repositories`."

      - alert: ActivityCoreBadSignatures
        expr: sum by (job, source) (increase(activity_refused_deliveries_total{status="401"}[15m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Deliveries from {{ $labels.source }} have a wrong signature"
          description: "Compare the hook's secret with the service's."

      - alert: ActivityCoreEventsHeld
        expr: max by (job) (activity_events_held) > 0
        for: 30m
        keep_firing_for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Events wait for a forge to say what has changed"
          description: "See `activity-core doctor`."

      - alert: ActivityCoreParkedMessages
        expr: max by (job) (activity_parked_messages) > 0
        for: 30m
        keep_firing_for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Messages from the bus were not valid events"
          description: "See `activity-core parked`."

      - alert: ActivityCoreSourceFailing
        expr: max by (job) (activity_sources_failing) > 0
        for: 15m
        keep_firing_for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A table source or a poll cannot be read"
          description: "`activity-core doctor` says which, and why."

      - alert: ActivityCoreSourceBacklog
        expr: max by (job) (activity_source_backlog) > 10000
        for: 15m
        keep_firing_for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Changes are piling up in the outbox of a table source"
          description: "See `activity-core doctor`, and whether a router is running."

      - alert: ActivityCoreWaitsHeld
        expr: max by (job) (activity_waits_held) > 0
        for: 10m
        keep_firing_for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Waits are past their time, and their rules have not acted"
          description: "`activity-core doctor` says what they are held for."

      - alert: ActivityCoreTasksHeld
        expr: max by (job) (activity_tasks_held) > 0
        for: 30m
        keep_firing_for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A cap is holding tasks"
          description: "See `activity-core tasks --status held`, then `release` or `discard`."
