about: Days and months of a gap follow the calendar of the time zone.
pipeline:
  time_zone: Europe/Paris
  sources:
    events:
      type: files
      path: events
      format: json
      schema: key STRING, n INT, ts TIMESTAMP, gap STRING
      max_files_per_trigger: 1
  streams:
    result:
      from: events
      steps:
      - aggregate:
          by:
          - key
          - session_window(ts, gap)
          compute:
          - count(*) AS total
  sinks:
    out:
      type: console
      from: result
      mode: complete
      format: json
      batch_id_column: _batch
runs:
- files:
    events/01.json: |
      {"key":"a","gap":"1 day","ts":"2026-03-28T12:00:00.000Z"}
      {"key":"b","gap":"24 hours","ts":"2026-03-28T12:00:00.000Z"}
      {"key":"c","gap":"1 month","ts":"2026-03-31T12:00:00.000Z"}
      {"key":"d","gap":"1 day 2 hours","ts":"2026-03-28T08:00:00.000Z"}
  batches:
  - |
    {"key":"a","session_window":{"start":"2026-03-28T13:00:00.000+01:00","end":"2026-03-29T13:00:00.000+02:00"},"total":1,"_batch":0}
    {"key":"b","session_window":{"start":"2026-03-28T13:00:00.000+01:00","end":"2026-03-29T14:00:00.000+02:00"},"total":1,"_batch":0}
    {"key":"c","session_window":{"start":"2026-03-31T14:00:00.000+02:00","end":"2026-04-30T14:00:00.000+02:00"},"total":1,"_batch":0}
    {"key":"d","session_window":{"start":"2026-03-28T09:00:00.000+01:00","end":"2026-03-29T11:00:00.000+02:00"},"total":1,"_batch":0}
