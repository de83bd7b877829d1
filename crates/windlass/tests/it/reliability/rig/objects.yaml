apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: {edition: "e${{ vars.edition }}"}}
data: {key: "${{ secret(env.API_KEY) }}-${{ vars.edition }}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "only-${{ vars.edition }}", labels: {edition: "e${{ vars.edition }}"}}
---
apiVersion: v1
kind: Secret
metadata: {name: login, labels: {edition: "e${{ vars.edition }}"}}
stringData: {password: "marker-in-string-data-${{ vars.edition }}"}
# marker-in-plain-data
data: {token: bWFya2VyLWluLXBsYWluLWRhdGE=}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: staff, labels: {edition: "e${{ vars.edition }}"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "${{ vars.role }}"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {edition: "e${{ vars.edition }}"}}
spec:
  # The test cluster has no Nodes.
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: web, image: "web:${{ vars.edition }}"}
