image: nginx:1.27
town: Nowhere
greeting: Hello
payments:
  apiKey: ""
