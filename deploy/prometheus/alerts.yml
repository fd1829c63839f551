# Example alerts. Every process reports the same figures of the whole service, hence max() and min().
groups:
  - name: activity-core
    rules:
      - alert: ActivityCoreDown
        expr: up{job="activity-core"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: "Run `activity-core doctor` there."

      - alert: ActivityCoreNotReady
        expr: activity_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach a server that it needs"
          description: "Its /readyz names the server."

      - alert: ActivityCoreNoWorker
        expr: min(activity_worker_seen_seconds) > 60
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No worker reaches Temporal, so nothing runs"
          description: "Start a worker, or see its log."

      - alert: ActivityCoreDeliveriesNotStored
        expr: sum(increase(activity_refused_deliveries_total{status="503"}[10m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "Deliveries were refused with 503"
          description: "See `activity-core deliveries --status 503`, and have the forge send them again."

      - alert: ActivityCoreScheduleOverdue
        expr: max(activity_schedules_overdue) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "A schedule is overdue"
          description: "See `activity-core schedules`."

      - alert: ActivityCoreEventsWaiting
        expr: >-
          (min(min_over_time(activity_bus_backlog[10m])) > 0 or min(min_over_time(activity_outbox_backlog[10m])) > 0)
          unless sum(increase(activity_events_total[10m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Events wait, and no router takes any"
          description: "Start a router, or see its log."

      - alert: ActivityCoreBacklog
        expr: max(activity_bus_backlog) > 10000 or max(activity_oldest_due_run_seconds) > 300
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Events or runs come faster than they are handled"
          description: "Add routers or workers, or raise WORKER_CONCURRENCY."

      - alert: ActivityCoreTrackerPaused
        expr: max(activity_trackers_paused) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Writes to a tracker are waiting"
          description: "`activity-core doctor` gives the cause."

      - alert: ActivityCoreDefinitionFailing
        expr: max(activity_definitions_failing) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A definition keeps failing"
          description: "See `activity-core runs --status failed`."

      - alert: ActivityCoreRunsFailed
        expr: sum(increase(activity_runs_total{status="failed"}[1h])) > 0
        labels: { severity: info }
        annotations:
          summary: "Runs failed in the last hour"
          description: "See `activity-core runs --status failed`."

      - alert: ActivityCoreBrokenFile
        expr: max(activity_definitions_broken) > 0 or max(activity_repositories_broken) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "A change is not in force, since its file is broken or cannot be fetched"
          description: "See `activity-core definitions` and `activity-core repositories`."

      - alert: ActivityCoreBadSignatures
        expr: sum by (source) (increase(activity_refused_deliveries_total{status="401"}[15m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Deliveries from {{ $labels.source }} have a wrong signature"
          description: "Compare the hook's secret with the service's."

      - alert: ActivityCoreParkedMessages
        expr: max(activity_parked_messages) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Messages from the bus were not valid events"
          description: "See `activity-core parked`."

      - alert: ActivityCoreTasksHeld
        expr: max(activity_tasks_held) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "A cap is holding tasks"
          description: "See `activity-core tasks --status held`, then `release` or `discard`."
