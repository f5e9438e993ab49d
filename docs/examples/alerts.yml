# Prometheus rules for this scrape job:
#
#   scrape_configs:
#     - job_name: walcat
#       static_configs: [{targets: ['127.0.0.1:9187']}]
groups:
  - name: walcat
    rules:
      - alert: WalcatDown
        expr: up{job="walcat"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: walcat does not answer. Its slot keeps WAL until it is back.
      - alert: WalcatDisconnected
        expr: walcat_connected == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Slot {{ $labels.slot }} is not being read.
      - alert: WalcatOutputStalled
        expr: walcat_output_stalled == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The output of slot {{ $labels.slot }} takes nothing. See walcat's log.
      - alert: WalcatOutputFailing
        expr: increase(walcat_output_failures_total[30m]) > 10
        labels: {severity: warning}
        annotations:
          summary: The output of slot {{ $labels.slot }} fails often. See walcat's log.
      - alert: WalcatLagging
        expr: walcat_lag_seconds > 300 or walcat_lag_bytes > 1024 ^ 3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The output of slot {{ $labels.slot }} is far behind the server.
      - alert: WalcatLagUnknown
        # A snapshot has no position yet.
        expr: walcat_connected == 1 and walcat_received_lsn unless walcat_lag_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The lag of slot {{ $labels.slot }} cannot be measured. See walcat's log.
      - alert: WalcatBlocked
        expr: rate(walcat_blocked_seconds_total[5m]) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The destination holds slot {{ $labels.slot }} back.
      - alert: WalcatReconnecting
        expr: increase(walcat_reconnects_total[30m]) > 10
        labels: {severity: warning}
        annotations:
          summary: Slot {{ $labels.slot }} keeps losing its connection.
      - alert: WalcatTableStale
        expr: walcat_table_stale == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Slot {{ $labels.slot }} has a stale copy of {{ $labels.table }}. Use --reload.
