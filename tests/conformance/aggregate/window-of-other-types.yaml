about: A window of a TIMESTAMP_NTZ, whose bounds compute can read.
pipeline:
  time_zone: Asia/Tokyo
  sources:
    events:
      type: files
      path: events
      format: json
      schema: key STRING, n INT, ts TIMESTAMP, local TIMESTAMP_NTZ
      max_files_per_trigger: 1
  streams:
    result:
      from: events
      steps:
      - aggregate:
          by:
          - window(local, '1 day') AS day
          compute:
          - count(*) AS total
  sinks:
    out:
      type: console
      from: result
      mode: update
      format: json
      batch_id_column: _batch
runs:
- files:
    events/01.json: |
      {"local":"2026-02-28T21:16:39.000"}
      {"local":"2026-03-02T12:36:47.000"}
      {"local":"2026-02-28T16:14:42.000"}
      {"local":"2026-03-01T09:08:10.000"}
  batches:
  - |
    {"day":{"start":"2026-02-28T00:00:00.000","end":"2026-03-01T00:00:00.000"},"total":2,"_batch":0}
    {"day":{"start":"2026-03-01T00:00:00.000","end":"2026-03-02T00:00:00.000"},"total":1,"_batch":0}
    {"day":{"start":"2026-03-02T00:00:00.000","end":"2026-03-03T00:00:00.000"},"total":1,"_batch":0}
