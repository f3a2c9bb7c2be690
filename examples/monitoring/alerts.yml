# Alert rules for Prometheus; see docs/monitoring.md. Fit the thresholds to your jobs.
# Replicas show the same groups as their master, so the rules for queues look at masters alone.
groups:
  - name: freshet
    rules:
      - alert: FreshetQueueStuck
        expr: >-
          (freshet_group_oldest_unread_seconds > 900 or freshet_group_oldest_idle_seconds > 900)
          and on (job, instance) freshet_is_master == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }} on {{ $labels.key }} has left an entry for {{ $value | humanizeDuration }}"
      - alert: FreshetQueueGrowing
        expr: >-
          freshet_group_lag > 1000 and deriv(freshet_group_lag[10m]) > 0
          and on (job, instance) freshet_is_master == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} on {{ $labels.key }} is {{ $value }} entries behind, and falling back"
      - alert: FreshetQueueLosing
        expr: >-
          increase(freshet_group_lost_undelivered_total[10m]) + increase(freshet_group_lost_pending_total[10m]) > 0
          and on (job, instance) freshet_is_master == 1
        labels: {severity: critical}
        annotations:
          summary: "Entries of {{ $labels.key }} were removed before {{ $labels.group }} had finished them"
      - alert: FreshetDeadLetters
        expr: increase(freshet_group_dead_lettered_total[10m]) > 0 and on (job, instance) freshet_is_master == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} on {{ $labels.key }} has given up on entries"
      - alert: FreshetOmittedQueuesMayBeLosing
        expr: >-
          increase(freshet_stream_lost_undelivered_total[10m]) + increase(freshet_stream_lost_pending_total[10m]) > 0
          and freshet_groups_omitted > 0 and freshet_is_master == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses entries, and has more groups than metrics-max-groups"
      - alert: FreshetCannotPersist
        expr: freshet_aof_last_write_ok == 0 or freshet_rdb_last_save_ok == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its AOF or snapshot"
      - alert: FreshetReplicaBroken
        expr: freshet_master_link_up == 0 or freshet_replica_fit == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost its master, or is unfit to replace it"
