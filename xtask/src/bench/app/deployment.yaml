spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: APP
  template:
    metadata:
      labels:
        app.kubernetes.io/name: APP
    spec:
      serviceAccountName: APP
      securityContext:
        runAsUser: 1000
      volumes:
        - name: settings
          configMap:
            name: APP
      containers:
        - name: main
          image: example.com/NAMESPACE/APP:v2
          command: [serve, --settings=/settings/settings.ini]
          volumeMounts:
            - {name: settings, mountPath: /settings}
          ports:
            - {name: web, containerPort: 9000}
          env:
            - name: VERBOSITY
              valueFrom:
                configMapKeyRef: {name: APP, key: verbosity}
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: APP, key: password}
          livenessProbe:
            httpGet: {path: /alive, port: web}
            failureThreshold: 5
          resources:
            limits: {memory: 96Mi}
            requests: {cpu: 20m, memory: 32Mi}
