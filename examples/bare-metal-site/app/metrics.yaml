apiVersion: v1
kind: Namespace
metadata:
  name: monitoring
---
# One Pod on each machine that has the pool's label.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-exporter
  namespace: monitoring
spec:
  selector:
    matchLabels: {app: node-exporter}
  template:
    metadata:
      labels: {app: node-exporter}
    spec:
      nodeSelector:
        example.com/floor: assembly
      containers:
        - name: node-exporter
          image: prom/node-exporter:v1.8.2
          ports:
            - {name: metrics, containerPort: 9100}
          resources:
            requests: {cpu: 50m, memory: 32Mi}
