about: Windows that update mode evicts one by one, with and without new rows for their key.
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
      - aggregate:
          by:
          - key
          - window(ts, '60 seconds', '10 seconds')
          compute:
          - count(*) AS total
          - collect_list(n) AS ns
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
      {"key":"a","n":7,"ts":"2026-03-01T11:58:44.000Z"}
      {"key":"a","n":1,"ts":"2026-03-01T12:00:02.000Z"}
    events/02.json: |
      {"key":"b","n":7,"ts":"2026-03-01T12:00:33.000Z"}
      {"key":"b","n":6,"ts":"2026-03-01T12:00:23.000Z"}
    events/03.json: |
      {"key":"a","n":5,"ts":"2026-03-01T11:59:57.000Z"}
      {"key":"b","n":2,"ts":"2026-03-01T11:59:35.000Z"}
    events/04.json: |
      {"key":"a","n":2,"ts":"2026-03-01T12:01:28.000Z"}
      {"key":"b","n":5,"ts":"2026-03-01T12:00:44.000Z"}
  batches:
  - |
    {"key":"a","window":{"start":"2026-03-01T11:57:50.000Z","end":"2026-03-01T11:58:50.000Z"},"total":1,"ns":[7],"_batch":0}
    {"key":"a","window":{"start":"2026-03-01T11:58:00.000Z","end":"2026-03-01T11:59:00.000Z"},"total":1,"ns":[7],"_batch":0}
    {"key":"a","window":{"start":"2026-03-01T11:58:10.000Z","end":"2026-03-01T11:59:10.000Z"},"total":1,"ns":[7],"_batch":0}
    {"key":"a","window":{"start":"2026-03-01T11:58:20.000Z","end":"2026-03-01T11:59:20.000Z"},"total":1,"ns":[7],"_batch":0}
    {"key":"a","window":{"start":"2026-03-01T11:58:30.000Z","end":"2026-03-01T11:59:30.000Z"},"total":1,"ns":[7],"_batch":0}
    {"key":"a","window":{"start":"2026-03-01T11:58:40.000Z","end":"2026-03-01T11:59:40.000Z"},"total":1,"ns":[7],"_batch":0}
    {"key":"a","window":{"start":"2026-03-01T11:59:10.000Z","end":"2026-03-01T12:00:10.000Z"},"total":1,"ns":[1],"_batch":0}
    {"key":"a","window":{"start":"2026-03-01T11:59:20.000Z","end":"2026-03-01T12:00:20.000Z"},"total":1,"ns":[1],"_batch":0}
    {"key":"a","window":{"start":"2026-03-01T11:59:30.000Z","end":"2026-03-01T12:00:30.000Z"},"total":1,"ns":[1],"_batch":0}
    {"key":"a","window":{"start":"2026-03-01T11:59:40.000Z","end":"2026-03-01T12:00:40.000Z"},"total":1,"ns":[1],"_batch":0}
    {"key":"a","window":{"start":"2026-03-01T11:59:50.000Z","end":"2026-03-01T12:00:50.000Z"},"total":1,"ns":[1],"_batch":0}
    {"key":"a","window":{"start":"2026-03-01T12:00:00.000Z","end":"2026-03-01T12:01:00.000Z"},"total":1,"ns":[1],"_batch":0}
  - |
    {"key":"b","window":{"start":"2026-03-01T11:59:30.000Z","end":"2026-03-01T12:00:30.000Z"},"total":1,"ns":[6],"_batch":1}
    {"key":"b","window":{"start":"2026-03-01T11:59:40.000Z","end":"2026-03-01T12:00:40.000Z"},"total":2,"ns":[7,6],"_batch":1}
    {"key":"b","window":{"start":"2026-03-01T11:59:50.000Z","end":"2026-03-01T12:00:50.000Z"},"total":2,"ns":[7,6],"_batch":1}
    {"key":"b","window":{"start":"2026-03-01T12:00:00.000Z","end":"2026-03-01T12:01:00.000Z"},"total":2,"ns":[7,6],"_batch":1}
    {"key":"b","window":{"start":"2026-03-01T12:00:10.000Z","end":"2026-03-01T12:01:10.000Z"},"total":2,"ns":[7,6],"_batch":1}
    {"key":"b","window":{"start":"2026-03-01T12:00:20.000Z","end":"2026-03-01T12:01:20.000Z"},"total":2,"ns":[7,6],"_batch":1}
    {"key":"b","window":{"start":"2026-03-01T12:00:30.000Z","end":"2026-03-01T12:01:30.000Z"},"total":1,"ns":[7],"_batch":1}
  - |
    {"key":"a","window":{"start":"2026-03-01T11:59:00.000Z","end":"2026-03-01T12:00:00.000Z"},"total":1,"ns":[5],"_batch":2}
    {"key":"a","window":{"start":"2026-03-01T11:59:10.000Z","end":"2026-03-01T12:00:10.000Z"},"total":2,"ns":[1,5],"_batch":2}
    {"key":"a","window":{"start":"2026-03-01T11:59:20.000Z","end":"2026-03-01T12:00:20.000Z"},"total":2,"ns":[1,5],"_batch":2}
    {"key":"a","window":{"start":"2026-03-01T11:59:30.000Z","end":"2026-03-01T12:00:30.000Z"},"total":2,"ns":[1,5],"_batch":2}
    {"key":"a","window":{"start":"2026-03-01T11:59:40.000Z","end":"2026-03-01T12:00:40.000Z"},"total":2,"ns":[1,5],"_batch":2}
    {"key":"a","window":{"start":"2026-03-01T11:59:50.000Z","end":"2026-03-01T12:00:50.000Z"},"total":2,"ns":[1,5],"_batch":2}
    {"key":"b","window":{"start":"2026-03-01T11:59:00.000Z","end":"2026-03-01T12:00:00.000Z"},"total":1,"ns":[2],"_batch":2}
    {"key":"b","window":{"start":"2026-03-01T11:59:10.000Z","end":"2026-03-01T12:00:10.000Z"},"total":1,"ns":[2],"_batch":2}
    {"key":"b","window":{"start":"2026-03-01T11:59:20.000Z","end":"2026-03-01T12:00:20.000Z"},"total":1,"ns":[2],"_batch":2}
    {"key":"b","window":{"start":"2026-03-01T11:59:30.000Z","end":"2026-03-01T12:00:30.000Z"},"total":2,"ns":[6,2],"_batch":2}
  - |
    {"key":"a","window":{"start":"2026-03-01T12:00:30.000Z","end":"2026-03-01T12:01:30.000Z"},"total":1,"ns":[2],"_batch":3}
    {"key":"a","window":{"start":"2026-03-01T12:00:40.000Z","end":"2026-03-01T12:01:40.000Z"},"total":1,"ns":[2],"_batch":3}
    {"key":"a","window":{"start":"2026-03-01T12:00:50.000Z","end":"2026-03-01T12:01:50.000Z"},"total":1,"ns":[2],"_batch":3}
    {"key":"a","window":{"start":"2026-03-01T12:01:00.000Z","end":"2026-03-01T12:02:00.000Z"},"total":1,"ns":[2],"_batch":3}
    {"key":"a","window":{"start":"2026-03-01T12:01:10.000Z","end":"2026-03-01T12:02:10.000Z"},"total":1,"ns":[2],"_batch":3}
    {"key":"a","window":{"start":"2026-03-01T12:01:20.000Z","end":"2026-03-01T12:02:20.000Z"},"total":1,"ns":[2],"_batch":3}
    {"key":"b","window":{"start":"2026-03-01T11:59:50.000Z","end":"2026-03-01T12:00:50.000Z"},"total":3,"ns":[7,6,5],"_batch":3}
    {"key":"b","window":{"start":"2026-03-01T12:00:00.000Z","end":"2026-03-01T12:01:00.000Z"},"total":3,"ns":[7,6,5],"_batch":3}
    {"key":"b","window":{"start":"2026-03-01T12:00:10.000Z","end":"2026-03-01T12:01:10.000Z"},"total":3,"ns":[7,6,5],"_batch":3}
    {"key":"b","window":{"start":"2026-03-01T12:00:20.000Z","end":"2026-03-01T12:01:20.000Z"},"total":3,"ns":[7,6,5],"_batch":3}
    {"key":"b","window":{"start":"2026-03-01T12:00:30.000Z","end":"2026-03-01T12:01:30.000Z"},"total":2,"ns":[7,5],"_batch":3}
    {"key":"b","window":{"start":"2026-03-01T12:00:40.000Z","end":"2026-03-01T12:01:40.000Z"},"total":1,"ns":[5],"_batch":3}
- files:
    events/05.json: |
      {"key":"b","n":null,"ts":"2026-03-01T12:01:34.000Z"}
      {"key":"b","n":5,"ts":"2026-03-01T12:00:51.000Z"}
    events/06.json: |
      {"key":"b","n":null,"ts":"2026-03-01T12:01:03.000Z"}
      {"key":"a","n":4,"ts":"2026-03-01T12:00:53.000Z"}
    events/07.json: |
      {"key":"b","n":5,"ts":"2026-03-01T12:02:17.000Z"}
      {"key":"a","n":0,"ts":"2026-03-01T12:02:48.000Z"}
    events/08.json: |
      {"key":"a","n":3,"ts":"2026-03-01T12:02:56.000Z"}
      {"key":"a","n":5,"ts":"2026-03-01T12:02:05.000Z"}
  batches:
  - |
    {"key":"b","window":{"start":"2026-03-01T12:00:30.000Z","end":"2026-03-01T12:01:30.000Z"},"total":3,"ns":[7,5,5],"_batch":5}
    {"key":"b","window":{"start":"2026-03-01T12:00:40.000Z","end":"2026-03-01T12:01:40.000Z"},"total":3,"ns":[5,5],"_batch":5}
    {"key":"b","window":{"start":"2026-03-01T12:00:50.000Z","end":"2026-03-01T12:01:50.000Z"},"total":2,"ns":[5],"_batch":5}
    {"key":"b","window":{"start":"2026-03-01T12:01:00.000Z","end":"2026-03-01T12:02:00.000Z"},"total":1,"ns":[],"_batch":5}
    {"key":"b","window":{"start":"2026-03-01T12:01:10.000Z","end":"2026-03-01T12:02:10.000Z"},"total":1,"ns":[],"_batch":5}
    {"key":"b","window":{"start":"2026-03-01T12:01:20.000Z","end":"2026-03-01T12:02:20.000Z"},"total":1,"ns":[],"_batch":5}
    {"key":"b","window":{"start":"2026-03-01T12:01:30.000Z","end":"2026-03-01T12:02:30.000Z"},"total":1,"ns":[],"_batch":5}
  - |
    {"key":"a","window":{"start":"2026-03-01T12:00:30.000Z","end":"2026-03-01T12:01:30.000Z"},"total":2,"ns":[2,4],"_batch":6}
    {"key":"a","window":{"start":"2026-03-01T12:00:40.000Z","end":"2026-03-01T12:01:40.000Z"},"total":2,"ns":[2,4],"_batch":6}
    {"key":"a","window":{"start":"2026-03-01T12:00:50.000Z","end":"2026-03-01T12:01:50.000Z"},"total":2,"ns":[2,4],"_batch":6}
    {"key":"b","window":{"start":"2026-03-01T12:00:30.000Z","end":"2026-03-01T12:01:30.000Z"},"total":4,"ns":[7,5,5],"_batch":6}
    {"key":"b","window":{"start":"2026-03-01T12:00:40.000Z","end":"2026-03-01T12:01:40.000Z"},"total":4,"ns":[5,5],"_batch":6}
    {"key":"b","window":{"start":"2026-03-01T12:00:50.000Z","end":"2026-03-01T12:01:50.000Z"},"total":3,"ns":[5],"_batch":6}
    {"key":"b","window":{"start":"2026-03-01T12:01:00.000Z","end":"2026-03-01T12:02:00.000Z"},"total":2,"ns":[],"_batch":6}
  - |
    {"key":"a","window":{"start":"2026-03-01T12:01:50.000Z","end":"2026-03-01T12:02:50.000Z"},"total":1,"ns":[0],"_batch":7}
    {"key":"a","window":{"start":"2026-03-01T12:02:00.000Z","end":"2026-03-01T12:03:00.000Z"},"total":1,"ns":[0],"_batch":7}
    {"key":"a","window":{"start":"2026-03-01T12:02:10.000Z","end":"2026-03-01T12:03:10.000Z"},"total":1,"ns":[0],"_batch":7}
    {"key":"a","window":{"start":"2026-03-01T12:02:20.000Z","end":"2026-03-01T12:03:20.000Z"},"total":1,"ns":[0],"_batch":7}
    {"key":"a","window":{"start":"2026-03-01T12:02:30.000Z","end":"2026-03-01T12:03:30.000Z"},"total":1,"ns":[0],"_batch":7}
    {"key":"a","window":{"start":"2026-03-01T12:02:40.000Z","end":"2026-03-01T12:03:40.000Z"},"total":1,"ns":[0],"_batch":7}
    {"key":"b","window":{"start":"2026-03-01T12:01:20.000Z","end":"2026-03-01T12:02:20.000Z"},"total":2,"ns":[5],"_batch":7}
    {"key":"b","window":{"start":"2026-03-01T12:01:30.000Z","end":"2026-03-01T12:02:30.000Z"},"total":2,"ns":[5],"_batch":7}
    {"key":"b","window":{"start":"2026-03-01T12:01:40.000Z","end":"2026-03-01T12:02:40.000Z"},"total":1,"ns":[5],"_batch":7}
    {"key":"b","window":{"start":"2026-03-01T12:01:50.000Z","end":"2026-03-01T12:02:50.000Z"},"total":1,"ns":[5],"_batch":7}
    {"key":"b","window":{"start":"2026-03-01T12:02:00.000Z","end":"2026-03-01T12:03:00.000Z"},"total":1,"ns":[5],"_batch":7}
    {"key":"b","window":{"start":"2026-03-01T12:02:10.000Z","end":"2026-03-01T12:03:10.000Z"},"total":1,"ns":[5],"_batch":7}
  - |
    {"key":"a","window":{"start":"2026-03-01T12:01:10.000Z","end":"2026-03-01T12:02:10.000Z"},"total":2,"ns":[2,5],"_batch":8}
    {"key":"a","window":{"start":"2026-03-01T12:01:20.000Z","end":"2026-03-01T12:02:20.000Z"},"total":2,"ns":[2,5],"_batch":8}
    {"key":"a","window":{"start":"2026-03-01T12:01:30.000Z","end":"2026-03-01T12:02:30.000Z"},"total":1,"ns":[5],"_batch":8}
    {"key":"a","window":{"start":"2026-03-01T12:01:40.000Z","end":"2026-03-01T12:02:40.000Z"},"total":1,"ns":[5],"_batch":8}
    {"key":"a","window":{"start":"2026-03-01T12:01:50.000Z","end":"2026-03-01T12:02:50.000Z"},"total":2,"ns":[0,5],"_batch":8}
    {"key":"a","window":{"start":"2026-03-01T12:02:00.000Z","end":"2026-03-01T12:03:00.000Z"},"total":3,"ns":[0,3,5],"_batch":8}
    {"key":"a","window":{"start":"2026-03-01T12:02:10.000Z","end":"2026-03-01T12:03:10.000Z"},"total":2,"ns":[0,3],"_batch":8}
    {"key":"a","window":{"start":"2026-03-01T12:02:20.000Z","end":"2026-03-01T12:03:20.000Z"},"total":2,"ns":[0,3],"_batch":8}
    {"key":"a","window":{"start":"2026-03-01T12:02:30.000Z","end":"2026-03-01T12:03:30.000Z"},"total":2,"ns":[0,3],"_batch":8}
    {"key":"a","window":{"start":"2026-03-01T12:02:40.000Z","end":"2026-03-01T12:03:40.000Z"},"total":2,"ns":[0,3],"_batch":8}
    {"key":"a","window":{"start":"2026-03-01T12:02:50.000Z","end":"2026-03-01T12:03:50.000Z"},"total":1,"ns":[3],"_batch":8}
