# Prometheus alert rules for Weir. They take each scrape job for one cluster, and its name to start with "weir".
groups:
  - name: weir
    rules:
      - alert: WeirUnreachable
        expr: up{job=~"weir.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: The broker is down, or its HTTP port refuses the scraper.

      - alert: WeirNotReady
        expr: weir_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} runs, but serves no clients"
          description: Its /readyz and its log say why.

      - alert: WeirBrokerDown
        expr: max by (job) (weir_cluster_brokers{state="down"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} brokers of {{ $labels.job }} are down"
          description: Start them, or decommission those that are gone for good.

      - alert: WeirNoController
        expr: sum by (job) (weir_controller) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no controller"
          description: No leader can be elected until it has one. Check ZooKeeper.

      - alert: WeirPartitionsOffline
        expr: max by (job) (weir_cluster_offline_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} have no leader"
          description: They can be neither written nor read. Bring back a broker that has them.

      - alert: WeirPartitionsUnderMinISR
        expr: sum by (job) (weir_under_min_isr_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} cannot commit"
          description: Too few of their replicas are in sync.

      - alert: WeirPartitionsUnderReplicated
        expr: sum by (job) (weir_under_replicated_partitions) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} have a replica out of sync"
          description: A broker is down or cannot keep up.

      - alert: WeirReplicasDamaged
        expr: weir_damaged_replicas > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} replicas on {{ $labels.instance }} are damaged, and have not healed"
          description: The broker's log names each file and offset.

      - alert: WeirDiskLow
        expr: weir_disk_free_bytes / weir_disk_size_bytes < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk free"
          description: A full disk refuses writes. Shorten retention, or move partitions away.

      - alert: WeirDiskFilling
        expr: predict_linear(weir_disk_free_bytes[1h], 4 * 3600) < 0 and weir_disk_free_bytes / weir_disk_size_bytes < 0.4
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} will be full within four hours"
          description: A full disk refuses writes. Shorten retention, or move partitions away.

      - alert: WeirSyncsSlow
        expr: histogram_quantile(0.99, rate(weir_sync_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in a hundred syncs on {{ $labels.instance }} takes over {{ $value | humanizeDuration }}"
          description: Producers wait for syncs. The disk is overloaded or failing.

      - alert: WeirProducesFailing
        expr: rate(weir_produce_errors_total[2m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing batches"
          description: Producers are told why. A change of leader causes only a short burst.

      - alert: WeirGroupFallingBehind
        expr: >
          max by (job, group) (weir_group_lag_records) > 10000
          > max by (job, group) (weir_group_lag_records offset 15m)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is {{ $value | humanize }} records behind, and losing ground"
          description: Its consumers have stopped or are too slow.
