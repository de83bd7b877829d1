apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: "{{ .Release.Name }}"}
  template:
    metadata:
      labels: {app: "{{ .Release.Name }}"}
      annotations:
        checksum/secret: {{ include (print $.Template.BasePath "/secret.yaml") . | sha256sum }}
    spec:
      containers:
        - name: till
          image: {{ .Values.image | quote }}
          env:
            - {name: BANNER, value: {{ printf "%s from %s" .Values.greeting .Values.town | quote }} }
          envFrom:
            - secretRef: {name: "{{ .Release.Name }}"}
