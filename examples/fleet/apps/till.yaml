# The app that every site runs.
apiVersion: v1
kind: Namespace
metadata:
  name: till
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: site
  namespace: till
data:
  TOWN: ${{ cluster.vars.town }}
  # Google assigns this when it creates the cluster, so a first plan shows it as known after apply.
  CLUSTER_UID: ${{ ref(cluster.vars.kind + "/" + cluster.name).uid }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: till
  namespace: till
  annotations:
    windlass/restart-on: ConfigMap/till/site
spec:
  replicas: 2
  selector:
    matchLabels: {app: till}
  template:
    metadata:
      labels: {app: till}
    spec:
      containers:
        - name: till
          image: ${{ vars.image }}
          envFrom:
            - configMapRef: {name: site}
          resources:
            requests:
              # With `--var cpu=64` no machine fits, and a staged rollout stops at its first site.
              cpu: ${{ vars.cpu }}
              memory: 64Mi
---
apiVersion: v1
kind: Service
metadata:
  name: till
  namespace: till
spec:
  selector: {app: till}
  ports:
    - port: 80
