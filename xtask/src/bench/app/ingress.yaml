spec:
  rules:
    - host: APP.NAMESPACE.example.com
      http:
        paths:
          - pathType: Prefix
            path: /APP
            backend:
              service: {name: APP, port: {name: web}}
