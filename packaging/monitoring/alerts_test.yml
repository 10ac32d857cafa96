# promtool test rules alerts_test.yml
#
# Each case has a series that must fire its alert, beside one that must not.
rule_files: [alerts.yml]
evaluation_interval: 30s
tests:
  - name: crashes count against a fleet's size, and preemptions do not count
    interval: 1m
    input_series:
      - {series: 'muster_application_restarts_total{application="web",cause="failed"}', values: 0+1x10}
      - {series: 'muster_application_restarts_total{application="huge",cause="failed"}', values: 0+1x10}
      - {series: 'muster_application_restarts_total{application="batch",cause="preempted"}', values: 0+9x10}
      - {series: 'muster_application_containers{application="web",state="wanted"}', values: 2x10}
      - {series: 'muster_application_containers{application="huge",state="wanted"}', values: 500x10}
      - {series: 'muster_application_containers{application="batch",state="wanted"}', values: 2x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="MusterCrashLoop"}', eval_time: 2m, exp_samples: []}
      - expr: count by (alertname, application) (ALERTS{alertstate="firing",application!=""})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="MusterCrashLoop",application="web"}', value: 1}]

  - name: a buffer stays empty across an election, and one that is meant to be is not reported
    interval: 30s
    input_series:
      - {series: 'muster_application_containers{instance="a",application="arena",state="free"}', values: 2 0 stale}
      - {series: 'muster_application_buffered{instance="a",application="arena"}', values: 1 1 stale}
      - {series: 'muster_application_containers{instance="b",application="arena",state="free"}', values: _ _ 0}
      - {series: 'muster_application_buffered{instance="b",application="arena"}', values: _ _ 1}
      - {series: 'muster_application_containers{instance="b",application="rare",state="free"}', values: 0 0 0}
      - {series: 'muster_application_buffered{instance="b",application="rare"}', values: 0 0 0}
    alert_rule_test:
      - {alertname: MusterBufferEmpty, eval_time: 30s}
      - alertname: MusterBufferEmpty
        eval_time: 1m
        exp_alerts:
          - exp_labels: {application: arena, severity: critical}
            exp_annotations: {summary: "arena has no server free to claim; see `muster status arena`"}

  - name: the other alerts about work
    interval: 1m
    input_series:
      - {series: 'muster_claims_total{application="refused",result="none_free"}', values: 0+1x20}
      - {series: 'muster_claims_total{application="fine",result="granted"}', values: 0+1x20}
      - {series: 'muster_application_containers{application="full",state="wanted"}', values: 9x20}
      - {series: 'muster_application_containers{application="full",state="maximum"}', values: 9x20}
      - {series: 'muster_application_containers{application="fine",state="wanted"}', values: 8x20}
      - {series: 'muster_application_containers{application="fine",state="maximum"}', values: 9x20}
      - {series: 'muster_application_containers{application="short",state="waiting"}', values: 1x20}
      - {series: 'muster_application_rolling_out{application="short"}', values: 0x20}
      - {series: 'muster_application_containers{application="a-job",state="waiting"}', values: 1x20}
      - {series: 'muster_application_rollouts_total{application="broken",result="rolled_back"}', values: 0 1x19}
      - {series: 'muster_application_rollouts_total{application="fine",result="finished"}', values: 0 1x19}
    promql_expr_test:
      - expr: count by (alertname, application) (ALERTS{alertstate="firing",application!=""})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="MusterClaimsRefused",application="refused"}', value: 1}
          - {labels: '{alertname="MusterAtMaximum",application="full"}', value: 1}
          - {labels: '{alertname="MusterFleetWaiting",application="short"}', value: 1}
          - {labels: '{alertname="MusterRolledBack",application="broken"}', value: 1}

  - name: machines
    interval: 1m
    input_series:
      - {series: 'muster_raft_leader{instance="a"}', values: 1x10 0x5}
      - {series: 'muster_raft_leader{instance="b"}', values: 0x16}
      - {series: 'muster_server_up{node="s1"}', values: 1x10}
      - {series: 'muster_server_up{node="s3"}', values: 1 0x9}
      - {series: 'muster_node_silent{node="n1"}', values: 0x10}
      - {series: 'muster_node_silent{node="n2"}', values: 1x10}
      - {series: 'muster_node_disk_bytes{node="n1",kind="free"}', values: 20x10}
      - {series: 'muster_node_disk_bytes{node="n1",kind="minimum"}', values: 10x10}
      - {series: 'muster_node_disk_bytes{node="n3",kind="free"}', values: 19x10}
      - {series: 'muster_node_disk_bytes{node="n3",kind="minimum"}', values: 10x10}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="MusterServerLost",node="s3"}', value: 1}
          - {labels: '{alertname="MusterNodeSilent",node="n2"}', value: 1}
          - {labels: '{alertname="MusterNodeDiskLow",node="n3"}', value: 1}
      - expr: count(ALERTS{alertstate="firing",alertname="MusterNoLeader"})
        eval_time: 13m
        exp_samples: [{labels: '{}', value: 1}]
