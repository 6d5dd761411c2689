# Passes decision spans on to `pramana serve`, over gRPC.
#
#   otelcol --config collector-config/minimal.yaml
#
# There is no queue: an agent hears of success only after the receiver has committed, so its spool is the queue.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC:-127.0.0.1:4317}
      http:
        endpoint: ${env:COLLECTOR_HTTP:-127.0.0.1:4318}

exporters:
  otlp_grpc/pramana:
    endpoint: ${env:PRAMANA_RECEIVER_GRPC:-http://127.0.0.1:14317}
    tls:
      insecure: true # an https:// endpoint still uses TLS
      ca_file: ${env:PRAMANA_CERTIFICATE:-}
    headers:
      authorization: Bearer ${env:PRAMANA_TOKEN:-none}
    timeout: 25s
    sending_queue:
      enabled: false
    retry_on_failure:
      enabled: false

service:
  telemetry:
    metrics:
      level: none
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [otlp_grpc/pramana]
