# Prometheus's alerts for Kiln. They expect its scrape job to be called `kiln`.
groups:
  - name: kiln
    rules:
      - alert: KilnDown
        expr: up{job="kiln"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics. See systemctl status kilnd, and the scrape's token."

      - alert: KilnNotReady
        expr: kiln_ready == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no worker that can take jobs. kiln status says why."

      - alert: KilnWorkerDown
        expr: kiln_worker_ready == 0 and on (instance) kiln_ready == 1
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} serves without {{ $labels.backend }} {{ $labels.device }}."

      - alert: KilnOnTheCpu
        expr: kiln_info{asked="auto", backend="cpu"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} found no GPU. Restart it once there is one, or set backend = cpu."

      - alert: KilnWorkerKeepsDying
        expr: increase(kiln_worker_restarts_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.backend }} {{ $labels.device }} of {{ $labels.instance }} keeps dying. See journalctl -u kilnd -p err."

      # An error name's time series starts at its first error, where increase() sees nothing. The
      # `unless` clause catches that first error.
      - alert: KilnCudaError
        expr: |
          increase(kiln_cuda_errors_total{name!="cudaErrorMemoryAllocation"}[15m]) > 0
            or (kiln_cuda_errors_total{name!="cudaErrorMemoryAllocation"} unless kiln_cuda_errors_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} had a {{ $labels.name }}."

      - alert: KilnJobsFail
        expr: |
          sum by (instance) (rate(kiln_jobs_total{outcome=~"cuda_error|worker_crashed|worker_hung|backend_unavailable"}[5m]))
            > 0.05 * sum by (instance) (rate(kiln_jobs_total{outcome="ok"}[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "On {{ $labels.instance }}, workers fail more than one job for every 20 that succeed."

      - alert: KilnOverloaded
        expr: sum by (instance) (rate(kiln_jobs_total{outcome="overloaded"}[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing jobs, for a full queue or for memory."

      - alert: KilnStoreNearlyFull
        expr: kiln_kept_arrays_bytes / kiln_kept_arrays_limit_bytes > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Kept arrays take over 90% of their room on {{ $labels.instance }}."
