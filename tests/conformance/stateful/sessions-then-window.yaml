about: Windows of sessions.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: key STRING, n INT, ts TIMESTAMP
      max_files_per_trigger: 1
      watermark:
        column: ts
        delay: 10 seconds
  streams:
    result:
      from: events
      steps:
      - aggregate:
          by:
          - key
          - session_window(ts, '10 seconds')
          compute:
          - count(*) AS total
      - aggregate:
          by:
          - window(session_window, '1 minute')
          compute:
          - count(*) AS sessions
          - sum(total) AS total
  sinks:
    out:
      type: console
      from: result
      mode: append
      format: json
      batch_id_column: _batch
runs:
- files:
    events/01.json: |
      {"key":"a","n":4,"ts":"2026-03-01T11:59:41.000Z"}
      {"key":"b","n":1,"ts":"2026-03-01T11:59:57.000Z"}
      {"key":"b","n":9,"ts":"2026-03-01T11:59:45.000Z"}
      {"key":"a","n":2,"ts":"2026-03-01T11:59:54.000Z"}
      {"key":"b","n":0,"ts":"2026-03-01T11:59:46.000Z"}
    events/02.json: |
      {"key":"a","n":5,"ts":"2026-03-01T12:00:19.000Z"}
      {"key":"b","n":0,"ts":"2026-03-01T12:00:32.000Z"}
      {"key":"b","n":7,"ts":"2026-03-01T12:00:33.000Z"}
      {"key":"a","n":1,"ts":"2026-03-01T12:00:29.000Z"}
      {"key":"a","n":8,"ts":"2026-03-01T12:00:45.000Z"}
    events/03.json: |
      {"key":"a","n":2,"ts":"2026-03-01T12:01:09.000Z"}
      {"key":"a","n":null,"ts":"2026-03-01T12:01:17.000Z"}
      {"key":"a","n":6,"ts":"2026-03-01T12:00:48.000Z"}
      {"key":"b","n":9,"ts":"2026-03-01T12:00:44.000Z"}
      {"key":"b","n":2,"ts":"2026-03-01T12:00:45.000Z"}
    events/04.json: |
      {"key":"b","n":0,"ts":"2026-03-01T12:01:40.000Z"}
      {"key":"b","n":2,"ts":"2026-03-01T12:01:16.000Z"}
      {"key":"a","n":1,"ts":"2026-03-01T12:01:27.000Z"}
      {"key":"a","n":5,"ts":"2026-03-01T12:01:20.000Z"}
      {"key":"a","n":8,"ts":"2026-03-01T12:01:22.000Z"}
  batches:
  - |
    {"window":{"start":"2026-03-01T11:59:00.000Z","end":"2026-03-01T12:00:00.000Z"},"sessions":2,"total":3,"_batch":2}
  - |
    {"window":{"start":"2026-03-01T12:00:00.000Z","end":"2026-03-01T12:01:00.000Z"},"sessions":6,"total":10,"_batch":3}
- files:
    events/05.json: |
      {"key":"b","n":6,"ts":"2026-03-01T12:01:48.000Z"}
      {"key":"a","n":8,"ts":"2026-03-01T12:01:46.000Z"}
      {"key":"a","n":1,"ts":"2026-03-01T12:02:11.000Z"}
      {"key":"a","n":null,"ts":"2026-03-01T12:01:50.000Z"}
      {"key":"a","n":4,"ts":"2026-03-01T12:02:07.000Z"}
    events/06.json: |
      {"key":"b","n":9,"ts":"2026-03-01T12:02:28.000Z"}
      {"key":"a","n":1,"ts":"2026-03-01T12:02:23.000Z"}
      {"key":"a","n":3,"ts":"2026-03-01T12:02:42.000Z"}
      {"key":"a","n":null,"ts":"2026-03-01T12:02:31.000Z"}
      {"key":"a","n":0,"ts":"2026-03-01T12:02:21.000Z"}
    events/07.json: |
      {"key":"b","n":null,"ts":"2026-03-01T12:03:09.000Z"}
      {"key":"a","n":0,"ts":"2026-03-01T12:03:06.000Z"}
      {"key":"b","n":null,"ts":"2026-03-01T12:02:55.000Z"}
      {"key":"a","n":8,"ts":"2026-03-01T12:02:49.000Z"}
      {"key":"b","n":2,"ts":"2026-03-01T12:02:54.000Z"}
  batches:
  - |
    {"window":{"start":"2026-03-01T12:01:00.000Z","end":"2026-03-01T12:02:00.000Z"},"sessions":4,"total":10,"_batch":6}
