apiVersion: v1
kind: ServiceAccount
metadata:
  name: agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: windlass-agent
  namespace: ${{ vars.namespace }}
rules:
  # The kinds in the followed stack. Add yours here. windlass keeps its own records in ConfigMaps and Secrets.
  - apiGroups: [""]
    resources: [configmaps, secrets, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  # The lock.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch, delete]
  # To say why a rollout is stuck, to prune nothing that is in use, and to leave `replicas` to an autoscaler.
  - {apiGroups: [""], resources: [pods, events], verbs: [list]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  # To see whether a deletion breaks a workload that is not the stack's.
  - {apiGroups: [apps], resources: [daemonsets, statefulsets], verbs: [list]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: windlass-agent
  namespace: ${{ vars.namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: windlass-agent}
subjects:
  - {kind: ServiceAccount, name: agent, namespace: windlass-agent}
---
# To tell this cluster from others, by the UID of kube-system.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: windlass-agent
rules:
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: windlass-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: windlass-agent}
subjects:
  - {kind: ServiceAccount, name: agent, namespace: windlass-agent}
