about: A date is cast to a timestamp in the time zone, and windows align to UTC.
pipeline:
  time_zone: Asia/Tokyo
  sources:
    events:
      type: files
      path: events
      format: json
      schema: day DATE
      max_files_per_trigger: 1
  streams:
    result:
      from: events
      steps:
      - aggregate:
          by:
          - window(day, '1 week')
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
      {"day":"2026-03-11"}
      {"day":"2026-03-12"}
      {"day":"2026-03-17"}
      {"day":"2026-03-08"}
      {"day":"2026-03-12"}
      {"day":"2026-03-18"}
      {"day":"2026-03-13"}
  batches:
  - |
    {"window":{"start":"2026-03-05T09:00:00.000+09:00","end":"2026-03-12T09:00:00.000+09:00"},"total":4,"_batch":0}
    {"window":{"start":"2026-03-12T09:00:00.000+09:00","end":"2026-03-19T09:00:00.000+09:00"},"total":3,"_batch":0}
