about: Rows with a null or negative gap, or a null time, have no session.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: key STRING, n INT, ts TIMESTAMP, gap STRING
      max_files_per_trigger: 1
      watermark:
        column: ts
        delay: 20 seconds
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
      mode: append
      format: json
      batch_id_column: _batch
runs:
- files:
    events/01.json: |
      {"key":"b","n":1,"ts":"2026-03-01T12:00:16.000Z","gap":"1 minute"}
      {"key":"a","n":0,"ts":"2026-03-01T12:00:01.000Z","gap":"10 seconds"}
      {"key":"a","n":9,"ts":"2026-03-01T11:59:58.000Z","gap":"10 seconds"}
      {"key":"a","n":0,"ts":"2026-03-01T11:59:22.000Z","gap":"10 seconds"}
      {"key":"b","n":5,"ts":null,"gap":"10 seconds"}
      {"key":"b","n":1,"ts":"2026-03-01T12:00:09.000Z","gap":"0 seconds"}
      {"key":"b","n":0,"ts":null,"gap":"0 seconds"}
      {"key":"b","n":6,"ts":"2026-03-01T11:59:47.000Z","gap":"0 seconds"}
    events/02.json: |
      {"key":"a","n":9,"ts":"2026-03-01T12:00:27.000Z","gap":null}
      {"key":"b","n":null,"ts":"2026-03-01T12:00:37.000Z","gap":"10 seconds"}
      {"key":"b","n":7,"ts":"2026-03-01T11:59:43.000Z","gap":null}
      {"key":"b","n":7,"ts":"2026-03-01T12:00:35.000Z","gap":"10 seconds"}
      {"key":"a","n":1,"ts":"2026-03-01T12:00:42.000Z","gap":"-5 seconds"}
      {"key":"a","n":3,"ts":null,"gap":"10 seconds"}
      {"key":"b","n":8,"ts":"2026-03-01T12:00:29.000Z","gap":"10 seconds"}
      {"key":"a","n":1,"ts":"2026-03-01T11:59:41.000Z","gap":null}
    events/03.json: |
      {"key":"a","n":9,"ts":"2026-03-01T12:00:30.000Z","gap":"1 minute"}
      {"key":"a","n":8,"ts":"2026-03-01T12:00:58.000Z","gap":"10 seconds"}
      {"key":"b","n":0,"ts":"2026-03-01T12:00:23.000Z","gap":"0 seconds"}
      {"key":"a","n":2,"ts":"2026-03-01T12:00:40.000Z","gap":"10 seconds"}
      {"key":"b","n":6,"ts":"2026-03-01T12:00:43.000Z","gap":"10 seconds"}
      {"key":"b","n":0,"ts":"2026-03-01T12:00:36.000Z","gap":"10 seconds"}
      {"key":"b","n":4,"ts":"2026-03-01T12:00:11.000Z","gap":"-5 seconds"}
      {"key":"b","n":7,"ts":"2026-03-01T12:00:23.000Z","gap":"0 seconds"}
  batches:
  - |
    {"key":"a","session_window":{"start":"2026-03-01T11:59:22.000Z","end":"2026-03-01T11:59:32.000Z"},"total":1,"_batch":1}
  - |
    {"key":"a","session_window":{"start":"2026-03-01T11:59:58.000Z","end":"2026-03-01T12:00:11.000Z"},"total":2,"_batch":2}
- files:
    events/04.json: |
      {"key":"b","n":3,"ts":"2026-03-01T12:00:36.000Z","gap":"1 minute"}
      {"key":"a","n":6,"ts":"2026-03-01T12:01:11.000Z","gap":null}
      {"key":"b","n":4,"ts":"2026-03-01T12:00:56.000Z","gap":"10 seconds"}
      {"key":"b","n":7,"ts":"2026-03-01T12:00:56.000Z","gap":null}
      {"key":"a","n":0,"ts":"2026-03-01T12:00:39.000Z","gap":"10 seconds"}
      {"key":"a","n":8,"ts":"2026-03-01T12:00:51.000Z","gap":"10 seconds"}
      {"key":"b","n":3,"ts":"2026-03-01T12:00:50.000Z","gap":"-5 seconds"}
      {"key":"a","n":8,"ts":"2026-03-01T12:00:42.000Z","gap":"-5 seconds"}
    events/05.json: |
      {"key":"a","n":6,"ts":"2026-03-01T12:01:27.000Z","gap":"1 minute"}
      {"key":"b","n":2,"ts":"2026-03-01T12:01:12.000Z","gap":null}
      {"key":"b","n":4,"ts":"2026-03-01T12:01:35.000Z","gap":"1 minute"}
      {"key":"a","n":4,"ts":"2026-03-01T12:01:36.000Z","gap":"10 seconds"}
      {"key":"a","n":3,"ts":"2026-03-01T12:00:59.000Z","gap":"0 seconds"}
      {"key":"b","n":3,"ts":"2026-03-01T12:01:06.000Z","gap":"-5 seconds"}
      {"key":"a","n":6,"ts":null,"gap":null}
      {"key":"b","n":1,"ts":"2026-03-01T12:01:21.000Z","gap":"1 minute"}
  batches: []
