rule_files: [../../etc/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy node, whose callers make mistakes, and whose worker was once replaced
    interval: 1m
    input_series:
      - {series: 'up{job="kiln", instance="a"}', values: 1x30}
      - {series: 'kiln_info{instance="a", asked="cpu", backend="cpu"}', values: 1x30}
      - {series: 'kiln_ready{instance="a"}', values: 1x18 0 1x10}
      - {series: 'kiln_worker_restarts_total{instance="a"}', values: 0x18 1x11}
      - {series: 'kiln_jobs_total{instance="a", outcome="ok"}', values: 0+100x30}
      - {series: 'kiln_jobs_total{instance="a", outcome="formula_error"}', values: 0+100x30}
      - {series: 'kiln_jobs_total{instance="a", outcome="worker_crashed"}', values: 0+1x30}
      - {series: 'kiln_cuda_errors_total{instance="a", name="cudaErrorMemoryAllocation"}', values: 0+1x30}
      - {series: 'kiln_cuda_errors_total{instance="a", name="cudaErrorIllegalAddress"}', values: 1x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 20m, exp_samples: []}

  - name: a node for each trouble
    interval: 1m
    input_series:
      - {series: 'up{job="kiln", instance="down"}', values: 0x30}
      - {series: 'kiln_ready{instance="unready"}', values: 0x30}
      - {series: 'kiln_worker_ready{instance="unready"}', values: 0x30}
      - {series: 'kiln_ready{instance="lame"}', values: 1x30}
      - {series: 'kiln_worker_ready{instance="lame"}', values: 0x30}
      - {series: 'kiln_info{instance="cpu", asked="auto", backend="cpu"}', values: 1x30}
      - {series: 'kiln_worker_restarts_total{instance="dying"}', values: 0+1x30}
      - {series: 'kiln_cuda_errors_total{instance="first", name="cudaErrorECCUncorrectable"}', values: _x18 1x12}
      - {series: 'kiln_cuda_errors_total{instance="again", name="cudaErrorECCUncorrectable"}', values: 1x18 2x11}
      - {series: 'kiln_jobs_total{instance="failing", outcome="ok"}', values: 0+90x30}
      - {series: 'kiln_jobs_total{instance="failing", outcome="worker_hung"}', values: 0+10x30}
      - {series: 'kiln_jobs_total{instance="failing", outcome="unauthorized"}', values: 0+9000x30}
      - {series: 'kiln_jobs_total{instance="busy", outcome="overloaded"}', values: 0+5x30}
      - {series: 'kiln_kept_arrays_bytes{instance="full"}', values: 95x30}
      - {series: 'kiln_kept_arrays_limit_bytes{instance="full"}', values: 100x30}
    promql_expr_test:
      - expr: sum by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="KilnDown", instance="down"}', value: 1}
          - {labels: '{alertname="KilnNotReady", instance="unready"}', value: 1}
          - {labels: '{alertname="KilnWorkerDown", instance="lame"}', value: 1}
          - {labels: '{alertname="KilnOnTheCpu", instance="cpu"}', value: 1}
          - {labels: '{alertname="KilnWorkerKeepsDying", instance="dying"}', value: 1}
          - {labels: '{alertname="KilnCudaError", instance="first"}', value: 1}
          - {labels: '{alertname="KilnCudaError", instance="again"}', value: 1}
          - {labels: '{alertname="KilnJobsFail", instance="failing"}', value: 1}
          - {labels: '{alertname="KilnOverloaded", instance="busy"}', value: 1}
          - {labels: '{alertname="KilnStoreNearlyFull", instance="full"}', value: 1}
    alert_rule_test:
      - alertname: KilnCudaError
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: first, name: cudaErrorECCUncorrectable}
            exp_annotations: {summary: first had a cudaErrorECCUncorrectable.}
          - exp_labels: {severity: warning, instance: again, name: cudaErrorECCUncorrectable}
            exp_annotations: {summary: again had a cudaErrorECCUncorrectable.}
