rule_files: [../../docs/examples/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="walcat"}', values: 1x30 0x30}
      - {series: 'walcat_connected{slot="s"}', values: 1x30 0x30}
      - {series: 'walcat_lag_seconds{slot="s"}', values: 1x30 0+60x30}
      - {series: 'walcat_blocked_seconds_total{slot="s"}', values: 0x30 0+60x30}
      - {series: 'walcat_reconnects_total{slot="s"}', values: 0x30 0+1x30}
      - {series: 'walcat_output_stalled{slot="s"}', values: 0x30 1x30}
      - {series: 'walcat_output_failures_total{slot="s"}', values: 0x30 0+2x30}
      - {series: 'walcat_connected{slot="blind"}', values: 1x61}
      - {series: 'walcat_received_lsn{slot="blind"}', values: _x30 7x30}
      - {series: 'walcat_table_stale{slot="s",table="t"}', values: 0x30 1x30}
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 29m, exp_samples: []}
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: [{labels: '{}', value: 9}]
