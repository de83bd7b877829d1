subjects:
  - {kind: ServiceAccount, name: APP, namespace: NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: APP}
