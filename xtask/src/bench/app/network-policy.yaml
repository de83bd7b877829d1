spec:
  policyTypes: [Ingress]
  podSelector:
    matchLabels:
      app.kubernetes.io/name: APP
  ingress:
    - ports: [{port: 9000}]
