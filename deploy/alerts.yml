# Prometheus alert rules for `gpuwhy serve`. Name this file under rule_files.
groups:
  - name: gpuwhy
    rules:
      - alert: GpuHot
        expr: gpuwhy_gpu_temperature_celsius >= 80
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is at {{ $value }} °C."
          description: Check the fans and the airflow, or lower the power limit.

      # Running at the power limit is usual under full load, so it is left out.
      - alert: GpuThrottled
        expr: gpuwhy_gpu_finding{id=~"slowed_by_heat|power_brake|hardware_slowdown"}
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is slowed: {{ $labels.id }}."
          description: Check the cooling and the power supply.

      - alert: GpuIdleButAllocated
        expr: gpuwhy_gpu_finding{id="idle_but_allocated"}
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} holds memory but does no work."
          description: gpuwhy status on that host shows whose it is.

      - alert: GpuMemoryErrors
        expr: gpuwhy_gpu_finding{id=~"ecc_errors|remap_failed|remap_pending"}
        labels: { severity: critical }
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} has bad memory: {{ $labels.id }}."
          description: Drain it and reset it. Replace it if the errors return.

      - alert: GpuLost
        expr: gpuwhy_gpu_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "GPU {{ $labels.gpu }} on {{ $labels.instance }} is lost or hung."
          description: Look for Xid errors in dmesg. Check its power and seating, and reboot.

      - alert: GpuReadingsStale
        expr: time() - gpuwhy_last_reading_timestamp_seconds > 300
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "gpuwhy on {{ $labels.instance }} has not read its GPUs for five minutes."
          description: The host is stuck, or its clock is wrong.
