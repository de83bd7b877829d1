data:
  verbosity: warn
  settings.ini: |
    [listen]
    address = 0.0.0.0:9000
    threads = 4

    [queue]
    broker = amqp://queue.NAMESPACE.svc
    topic = APP
    prefetch = 20
