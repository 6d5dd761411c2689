# Sends decision spans to `pramana serve` through a persistent queue, and every other span to a tracing backend.
#
#   BACKEND_ENDPOINT=http://jaeger:4317 otelcol --config collector-config/with-backend.yaml
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC:-127.0.0.1:4317}
      http:
        endpoint: ${env:COLLECTOR_HTTP:-127.0.0.1:4318}

extensions:
  # The queue holds prompts and results until they are delivered. Put it on a disk that outlives the Collector.
  file_storage:
    directory: ${env:COLLECTOR_QUEUE:-./otelcol-queue}
    create_directory: true
    directory_permissions: "0700"
    fsync: true
    compaction:
      directory: ${env:COLLECTOR_QUEUE:-./otelcol-queue}
      on_start: true
      on_rebound: true
      cleanup_on_start: true

processors:
  # A filter drops the spans that match.
  filter/only_decisions:
    error_mode: propagate
    trace_conditions:
      - span.attributes["pramana.entry"] == nil and span.attributes["pramana.closed"] == nil
  filter/no_decisions:
    error_mode: propagate
    trace_conditions:
      - span.attributes["pramana.entry"] != nil or span.attributes["pramana.closed"] != nil

exporters:
  otlp_http/pramana:
    endpoint: ${env:PRAMANA_RECEIVER_HTTP:-http://127.0.0.1:14318}
    tls:
      ca_file: ${env:PRAMANA_CERTIFICATE:-}
    headers:
      authorization: Bearer ${env:PRAMANA_TOKEN:-none}
      # The Collector throws spans away on a 401 or 404. With this, the receiver answers 503, and they stay queued.
      pramana-queued: "true"
    timeout: 60s
    sending_queue:
      storage: file_storage
      block_on_overflow: true # a full queue leaves decisions in the agents' spools
      sizer: bytes
      queue_size: 8589934592
      num_consumers: 4
    retry_on_failure:
      initial_interval: 1s
      max_interval: 15s
      max_elapsed_time: 0 # never give up
  otlp_grpc/backend:
    endpoint: ${env:BACKEND_ENDPOINT}
    tls:
      insecure: true # an https:// endpoint still uses TLS

service:
  extensions: [file_storage]
  telemetry:
    metrics:
      level: none
  pipelines:
    # Add no sampler, no batch processor and nothing that edits spans here: each makes traces incomplete.
    traces/decisions:
      receivers: [otlp]
      processors: [filter/only_decisions]
      exporters: [otlp_http/pramana]
    traces/backend:
      receivers: [otlp]
      processors: [filter/no_decisions]
      exporters: [otlp_grpc/backend]
