about: Grouping by a window column that select made.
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
        delay: 5 seconds
  streams:
    result:
      from: events
      steps:
      - select:
        - window(ts, '30 seconds', '15 seconds') AS w
        - n
      - aggregate:
          by:
          - w
          compute:
          - count(*) AS total
          - collect_list(n) AS ns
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
      {"key":"b","n":0,"ts":"2026-03-01T11:59:56.000Z"}
      {"key":"b","n":8,"ts":"2026-03-01T11:59:46.000Z"}
      {"key":"a","n":5,"ts":"2026-03-01T11:59:41.000Z"}
      {"key":"a","n":7,"ts":"2026-03-01T12:00:05.000Z"}
      {"key":"b","n":2,"ts":"2026-03-01T11:59:33.000Z"}
    events/02.json: |
      {"key":"b","n":4,"ts":"2026-03-01T12:00:23.000Z"}
      {"key":"a","n":3,"ts":"2026-03-01T11:59:50.000Z"}
      {"key":"a","n":4,"ts":"2026-03-01T12:00:39.000Z"}
      {"key":"b","n":6,"ts":"2026-03-01T11:59:48.000Z"}
      {"key":"b","n":5,"ts":"2026-03-01T12:00:15.000Z"}
    events/03.json: |
      {"key":"b","n":null,"ts":"2026-03-01T12:00:26.000Z"}
      {"key":"b","n":3,"ts":"2026-03-01T12:00:32.000Z"}
      {"key":"a","n":6,"ts":"2026-03-01T12:00:41.000Z"}
      {"key":"a","n":3,"ts":"2026-03-01T12:00:12.000Z"}
      {"key":"a","n":null,"ts":"2026-03-01T12:00:14.000Z"}
  batches:
  - |
    {"w":{"start":"2026-03-01T11:59:15.000Z","end":"2026-03-01T11:59:45.000Z"},"total":2,"ns":[5,2],"_batch":1}
    {"w":{"start":"2026-03-01T11:59:30.000Z","end":"2026-03-01T12:00:00.000Z"},"total":6,"ns":[0,8,5,2,3,6],"_batch":1}
  - |
    {"w":{"start":"2026-03-01T11:59:45.000Z","end":"2026-03-01T12:00:15.000Z"},"total":7,"ns":[0,8,7,3,6,3],"_batch":2}
    {"w":{"start":"2026-03-01T12:00:00.000Z","end":"2026-03-01T12:00:30.000Z"},"total":6,"ns":[7,4,5,3],"_batch":2}
- files:
    events/04.json: |
      {"key":"b","n":null,"ts":"2026-03-01T12:01:04.000Z"}
      {"key":"a","n":5,"ts":"2026-03-01T12:00:57.000Z"}
      {"key":"b","n":5,"ts":"2026-03-01T12:00:33.000Z"}
      {"key":"b","n":6,"ts":"2026-03-01T12:01:13.000Z"}
      {"key":"a","n":0,"ts":"2026-03-01T12:00:35.000Z"}
    events/05.json: |
      {"key":"a","n":9,"ts":"2026-03-01T12:01:58.000Z"}
      {"key":"b","n":4,"ts":"2026-03-01T12:00:56.000Z"}
      {"key":"a","n":5,"ts":"2026-03-01T12:01:35.000Z"}
      {"key":"a","n":6,"ts":"2026-03-01T12:01:37.000Z"}
      {"key":"a","n":null,"ts":"2026-03-01T12:01:21.000Z"}
  batches:
  - |
    {"w":{"start":"2026-03-01T12:00:15.000Z","end":"2026-03-01T12:00:45.000Z"},"total":8,"ns":[4,4,5,3,6,5,0],"_batch":5}
    {"w":{"start":"2026-03-01T12:00:30.000Z","end":"2026-03-01T12:01:00.000Z"},"total":7,"ns":[4,3,6,5,5,0,4],"_batch":5}
  - |
    {"w":{"start":"2026-03-01T12:00:45.000Z","end":"2026-03-01T12:01:15.000Z"},"total":4,"ns":[5,6,4],"_batch":6}
    {"w":{"start":"2026-03-01T12:01:00.000Z","end":"2026-03-01T12:01:30.000Z"},"total":3,"ns":[6],"_batch":6}
    {"w":{"start":"2026-03-01T12:01:15.000Z","end":"2026-03-01T12:01:45.000Z"},"total":3,"ns":[5,6],"_batch":6}
