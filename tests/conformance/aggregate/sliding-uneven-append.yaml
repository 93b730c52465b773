about: A size that is no multiple of the slide, with a negative offset.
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
          - window(ts, '25 seconds', '10 seconds', '-3 seconds')
          - key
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
      {"key":"b","n":0,"ts":"2026-03-01T12:00:18.000Z"}
      {"key":"b","n":7,"ts":"2026-03-01T11:59:53.000Z"}
      {"key":"a","n":2,"ts":"2026-03-01T11:59:35.000Z"}
      {"key":"a","n":7,"ts":"2026-03-01T12:00:06.000Z"}
      {"key":"a","n":0,"ts":"2026-03-01T12:00:16.000Z"}
    events/02.json: |
      {"key":"a","n":3,"ts":"2026-03-01T11:59:40.000Z"}
      {"key":"a","n":9,"ts":"2026-03-01T12:00:45.000Z"}
      {"key":"b","n":2,"ts":"2026-03-01T11:59:47.000Z"}
      {"key":"b","n":null,"ts":"2026-03-01T11:59:41.000Z"}
      {"key":"a","n":2,"ts":"2026-03-01T11:59:40.000Z"}
    events/03.json: |
      {"key":"b","n":9,"ts":"2026-03-01T12:00:30.000Z"}
      {"key":"b","n":1,"ts":"2026-03-01T12:01:03.000Z"}
      {"key":"b","n":8,"ts":"2026-03-01T12:00:24.000Z"}
      {"key":"b","n":9,"ts":"2026-03-01T12:00:12.000Z"}
      {"key":"b","n":9,"ts":"2026-03-01T12:00:58.000Z"}
  batches:
  - |
    {"window":{"start":"2026-03-01T11:59:17.000Z","end":"2026-03-01T11:59:42.000Z"},"key":"a","total":3,"ns":[2,3,2],"_batch":1}
    {"window":{"start":"2026-03-01T11:59:17.000Z","end":"2026-03-01T11:59:42.000Z"},"key":"b","total":1,"ns":[],"_batch":1}
    {"window":{"start":"2026-03-01T11:59:27.000Z","end":"2026-03-01T11:59:52.000Z"},"key":"a","total":3,"ns":[2,3,2],"_batch":1}
    {"window":{"start":"2026-03-01T11:59:27.000Z","end":"2026-03-01T11:59:52.000Z"},"key":"b","total":2,"ns":[2],"_batch":1}
    {"window":{"start":"2026-03-01T11:59:37.000Z","end":"2026-03-01T12:00:02.000Z"},"key":"a","total":2,"ns":[3,2],"_batch":1}
    {"window":{"start":"2026-03-01T11:59:37.000Z","end":"2026-03-01T12:00:02.000Z"},"key":"b","total":3,"ns":[7,2],"_batch":1}
    {"window":{"start":"2026-03-01T11:59:47.000Z","end":"2026-03-01T12:00:12.000Z"},"key":"a","total":1,"ns":[7],"_batch":1}
    {"window":{"start":"2026-03-01T11:59:47.000Z","end":"2026-03-01T12:00:12.000Z"},"key":"b","total":2,"ns":[7,2],"_batch":1}
  - |
    {"window":{"start":"2026-03-01T11:59:57.000Z","end":"2026-03-01T12:00:22.000Z"},"key":"a","total":2,"ns":[7,0],"_batch":2}
    {"window":{"start":"2026-03-01T11:59:57.000Z","end":"2026-03-01T12:00:22.000Z"},"key":"b","total":2,"ns":[0,9],"_batch":2}
    {"window":{"start":"2026-03-01T12:00:07.000Z","end":"2026-03-01T12:00:32.000Z"},"key":"a","total":1,"ns":[0],"_batch":2}
    {"window":{"start":"2026-03-01T12:00:07.000Z","end":"2026-03-01T12:00:32.000Z"},"key":"b","total":4,"ns":[0,9,8,9],"_batch":2}
  - |
    {"window":{"start":"2026-03-01T12:00:17.000Z","end":"2026-03-01T12:00:42.000Z"},"key":"b","total":3,"ns":[0,9,8],"_batch":3}
    {"window":{"start":"2026-03-01T12:00:27.000Z","end":"2026-03-01T12:00:52.000Z"},"key":"a","total":1,"ns":[9],"_batch":3}
    {"window":{"start":"2026-03-01T12:00:27.000Z","end":"2026-03-01T12:00:52.000Z"},"key":"b","total":1,"ns":[9],"_batch":3}
- files:
    events/04.json: |
      {"key":"b","n":7,"ts":"2026-03-01T12:00:47.000Z"}
      {"key":"b","n":5,"ts":"2026-03-01T12:00:33.000Z"}
      {"key":"a","n":3,"ts":"2026-03-01T12:01:27.000Z"}
      {"key":"a","n":2,"ts":"2026-03-01T12:01:17.000Z"}
      {"key":"b","n":5,"ts":"2026-03-01T12:01:26.000Z"}
    events/05.json: |
      {"key":"b","n":4,"ts":"2026-03-01T12:01:18.000Z"}
      {"key":"a","n":8,"ts":"2026-03-01T12:01:23.000Z"}
      {"key":"b","n":1,"ts":"2026-03-01T12:01:27.000Z"}
      {"key":"b","n":3,"ts":"2026-03-01T12:01:23.000Z"}
      {"key":"a","n":8,"ts":"2026-03-01T12:01:05.000Z"}
    events/06.json: |
      {"key":"b","n":1,"ts":"2026-03-01T12:01:37.000Z"}
      {"key":"a","n":8,"ts":"2026-03-01T12:02:10.000Z"}
      {"key":"a","n":3,"ts":"2026-03-01T12:01:31.000Z"}
      {"key":"a","n":5,"ts":"2026-03-01T12:01:27.000Z"}
      {"key":"b","n":null,"ts":"2026-03-01T12:01:25.000Z"}
  batches:
  - |
    {"window":{"start":"2026-03-01T12:00:37.000Z","end":"2026-03-01T12:01:02.000Z"},"key":"a","total":1,"ns":[9],"_batch":5}
    {"window":{"start":"2026-03-01T12:00:37.000Z","end":"2026-03-01T12:01:02.000Z"},"key":"b","total":2,"ns":[9,7],"_batch":5}
    {"window":{"start":"2026-03-01T12:00:47.000Z","end":"2026-03-01T12:01:12.000Z"},"key":"a","total":1,"ns":[8],"_batch":5}
    {"window":{"start":"2026-03-01T12:00:47.000Z","end":"2026-03-01T12:01:12.000Z"},"key":"b","total":3,"ns":[1,9,7],"_batch":5}
    {"window":{"start":"2026-03-01T12:00:57.000Z","end":"2026-03-01T12:01:22.000Z"},"key":"a","total":2,"ns":[2,8],"_batch":5}
    {"window":{"start":"2026-03-01T12:00:57.000Z","end":"2026-03-01T12:01:22.000Z"},"key":"b","total":3,"ns":[1,9,4],"_batch":5}
  - |
    {"window":{"start":"2026-03-01T12:01:07.000Z","end":"2026-03-01T12:01:32.000Z"},"key":"a","total":5,"ns":[3,2,8,3,5],"_batch":7}
    {"window":{"start":"2026-03-01T12:01:07.000Z","end":"2026-03-01T12:01:32.000Z"},"key":"b","total":5,"ns":[5,4,1,3],"_batch":7}
    {"window":{"start":"2026-03-01T12:01:17.000Z","end":"2026-03-01T12:01:42.000Z"},"key":"a","total":5,"ns":[3,2,8,3,5],"_batch":7}
    {"window":{"start":"2026-03-01T12:01:17.000Z","end":"2026-03-01T12:01:42.000Z"},"key":"b","total":6,"ns":[5,4,1,3,1],"_batch":7}
    {"window":{"start":"2026-03-01T12:01:27.000Z","end":"2026-03-01T12:01:52.000Z"},"key":"a","total":3,"ns":[3,3,5],"_batch":7}
    {"window":{"start":"2026-03-01T12:01:27.000Z","end":"2026-03-01T12:01:52.000Z"},"key":"b","total":2,"ns":[1,1],"_batch":7}
    {"window":{"start":"2026-03-01T12:01:37.000Z","end":"2026-03-01T12:02:02.000Z"},"key":"b","total":1,"ns":[1],"_batch":7}
