# Alert rules for Prometheus. website/monitoring.md says how to load them, and alerts_test.yml tests them.
#
# The series of work come from whichever server leads, so each rule drops the instance label.
groups:
  - name: muster
    rules:
      - alert: MusterCrashLoop
        expr: |
          sum without (instance, cause) (increase(muster_application_restarts_total{cause!~"preempted|lost"}[10m])) >= 5
            > max without (instance, state) (muster_application_containers{state="wanted"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.application }} keeps crashing; see `muster why {{ $labels.application }}`"

      - alert: MusterBufferEmpty
        expr: |
          max without (instance, state) (muster_application_containers{state="free"}) == 0
            and max without (instance) (muster_application_buffered) == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.application }} has no server free to claim; see `muster status {{ $labels.application }}`"

      - alert: MusterClaimsRefused
        expr: sum without (instance, result) (increase(muster_claims_total{result=~"none_free|failed"}[5m])) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "claims on {{ or $labels.application \"any fleet\" }} are refused; make the buffer larger, or let them wait"

      - alert: MusterAtMaximum
        expr: |
          max without (instance, state) (muster_application_containers{state="wanted"})
            >= max without (instance, state) (muster_application_containers{state="maximum"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.application }} cannot grow further; raise it with `muster scale -max`"

      - alert: MusterFleetWaiting
        expr: |
          max without (instance, state) (muster_application_containers{state="waiting"}) > 0
            and max without (instance) (muster_application_rolling_out)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.application }} lacks containers; see `muster why {{ $labels.application }}`"

      - alert: MusterRolledBack
        expr: sum without (instance, result) (increase(muster_application_rollouts_total{result="rolled_back"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "a revision of {{ $labels.application }} failed, and was rolled back"

      - alert: MusterServerLost
        expr: max without (instance) (muster_server_up) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "server {{ $labels.node }} is down; start it again, or replace it"

      - alert: MusterNoLeader
        expr: max without (instance) (muster_raft_leader) == 0 or absent(muster_raft_leader)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "no server that Prometheus can reach is the leader"

      - alert: MusterNodeSilent
        expr: max without (instance) (muster_node_silent) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "node {{ $labels.node }} is silent; see `muster members`"

      - alert: MusterNodeDiskLow
        expr: |
          max without (instance, kind) (muster_node_disk_bytes{kind="free"})
            < 2 * max without (instance, kind) (muster_node_disk_bytes{kind="minimum"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "node {{ $labels.node }} is near its -min-free-disk, below which it takes no work"
