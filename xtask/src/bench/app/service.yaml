spec:
  ports:
    - {name: web, port: 80, targetPort: web}
  selector:
    app.kubernetes.io/name: APP
