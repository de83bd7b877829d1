apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  # Made up once for each site, and then kept.
  ADMIN_PASSWORD: {{ randAlphaNum 24 | quote }}
  PAYMENTS_API_KEY: {{ required "payments.apiKey is missing" .Values.payments.apiKey | quote }}
