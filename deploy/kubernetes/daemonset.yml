# Serves each GPU node's metrics. Push the image to your registry, and name it below.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpuwhy
  labels:
    app.kubernetes.io/name: gpuwhy
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpuwhy
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpuwhy
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9477"
    spec:
      # NVIDIA's GPU Operator makes both this class and this label.
      runtimeClassName: nvidia
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      automountServiceAccountToken: false
      containers:
        - name: gpuwhy
          image: gpuwhy:0.1.0
          args: [serve, --listen, "0.0.0.0:9477"]
          env:
            # A request for nvidia.com/gpu would take the cards away from jobs.
            - name: NVIDIA_VISIBLE_DEVICES
              value: all
          ports:
            - name: metrics
              containerPort: 9477
          readinessProbe:
            httpGet: {path: /metrics, port: metrics}
          livenessProbe:
            httpGet: {path: /, port: metrics}
            initialDelaySeconds: 30
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
