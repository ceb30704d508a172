# Alert rules for a scrape job named webhook-relay. Every web process reports the whole installation,
# so the rules take the maximum over instances and never the sum.
groups:
  - name: webhook-relay
    rules:
      - alert: RelayNotScraped
        expr: absent(up{job="webhook-relay"} == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No web process answers /metrics, so the other alerts are blind. Check that it runs.

      - alert: RelayStalled
        expr: max by (cause) (relay_stalled_jobs) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Work is due and does not move. The cause is {{ $labels.cause }}, and /healthz says more."

      - alert: RelayWentBackInTime
        expr: max(relay_went_back_in_time) == 1
        for: 0m
        labels: {severity: critical}
        annotations:
          summary: The database has lost commits. relay_restored says what to redo, and from when.

      - alert: RelayNoWorker
        expr: max(relay_workers_alive) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker is alive. Nothing is sent, and nothing is lost.

      - alert: RelayOwnFault
        expr: max(relay_workers_faulty) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Requests fail through a fault of ours, such as DNS, the proxy or files. The overview names it.

      - alert: RelayHostDatabaseDown
        expr: max by (setting) (relay_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The database in {{ $labels.setting }} cannot be reached."

      - alert: RelaySourceUnreadable
        expr: max by (source) (relay_source_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.source }} cannot be read. Run relay_check."

      - alert: RelayAwaitsBaseline
        expr: max by (source) (relay_awaits_baseline) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} is left alone until relay_baseline is run."

      - alert: RelayIntakeBehind
        expr: max by (source) (relay_unseen_rows) > 1000 unless max by (source) (relay_awaits_baseline) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Rows of {{ $labels.source }} are written faster than they are taken in."

      - alert: RelayRowsStuck
        expr: max by (source) (relay_stuck_rows) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The host app has not finished {{ $value }} old rows of {{ $labels.source }}, so they are not sent."

      - alert: RelayOutboxRowsRefused
        expr: max(relay_refused_outbox_rows) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} outbox rows are malformed. The admin's Outbox rows page gives the reasons."

      - alert: RelayBacklogGrowing
        expr: max by (source) (relay_backlog) > 1000 and max by (source) (deriv(relay_backlog[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} deliveries from {{ $labels.source }} are waiting, and more keep coming."

      # Endpoints retry for days, so an old delivery is news only on L Message's sources.
      - alert: RelayOldDelivery
        expr: max by (source) (relay_oldest_age_seconds{source=~"callback_event|tag_history|friend_info_history"}) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Something from {{ $labels.source }} has waited for {{ $value | humanizeDuration }}."

      - alert: RelayMostAttemptsFail
        expr: |
          sum(max by (source, outcome) (rate(relay_attempts_total{outcome!="success"}[10m])))
            / sum(max by (source, outcome) (rate(relay_attempts_total[10m]))) > 0.8
          and sum(max by (source, outcome) (increase(relay_attempts_total[10m]))) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Most attempts fail. If many destinations are affected, check the workers' DNS and network.

      - alert: RelayDeliveriesHeld
        expr: max(relay_held_deliveries) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} deliveries are held. The overview gives the reason, often an unreadable secret."

      - alert: RelayWriteBackBehind
        expr: max(relay_unreported_deliveries) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Finished deliveries are not being written back. Check the host's database and its grants.

      - alert: RelayStillPaused
        expr: max(relay_pauses) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: A pause has been in force for six hours.

      - alert: RelayClusterDown
        expr: max(relay_cluster_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The task cluster is not running. Deliveries go on, but retention and alert e-mails wait.
