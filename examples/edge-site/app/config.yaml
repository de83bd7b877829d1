apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  namespace: shop
data:
  GREETING: Welcome to the harbour shop
  CURRENCY: USD
---
# A Secret's values never appear in a plan, a log or the history. Keep a real one out of the file:
# give this source `expand: true` in windlass.yaml, and take it from the environment with secret(env.SESSION_KEY).
apiVersion: v1
kind: Secret
metadata:
  name: web
  namespace: shop
stringData:
  SESSION_KEY: only-for-the-sandbox
