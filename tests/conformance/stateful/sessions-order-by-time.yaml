about: Within a session, first, last and lists follow event time.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: key STRING, n INT, ts TIMESTAMP
      max_files_per_trigger: 1
  streams:
    result:
      from: events
      steps:
      - aggregate:
          by:
          - key
          - session_window(ts, '15 seconds')
          compute:
          - count(*) AS total
          - sum(n) AS n_sum
          - first(n) AS first_n
          - last(n) AS last_n
          - collect_list(n) AS ns
          - sort_array(collect_set(n)) AS kinds
          - max(CAST(n AS STRING)) AS top
          - var_pop(n) AS spread
          - median(n) AS middle
          - approx_percentile(n, 0.5) AS near
          - approx_count_distinct(n) AS about
          - avg(CAST(n AS DECIMAL(4,1))) AS mean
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
      {"key":"a","n":null,"ts":"2026-03-01T12:00:06.000Z"}
      {"key":"b","n":null,"ts":"2026-03-01T12:01:22.000Z"}
      {"key":"b","n":6,"ts":"2026-03-01T12:03:16.000Z"}
      {"key":"b","n":null,"ts":"2026-03-01T12:01:57.000Z"}
      {"key":"a","n":4,"ts":"2026-03-01T12:01:39.000Z"}
      {"key":"a","n":3,"ts":"2026-03-01T12:01:28.000Z"}
      {"key":"b","n":6,"ts":"2026-03-01T12:02:42.000Z"}
      {"key":"b","n":7,"ts":"2026-03-01T12:00:54.000Z"}
      {"key":"a","n":7,"ts":"2026-03-01T12:02:07.000Z"}
      {"key":"b","n":2,"ts":"2026-03-01T12:01:53.000Z"}
      {"key":"b","n":1,"ts":"2026-03-01T12:01:02.000Z"}
      {"key":"b","n":3,"ts":"2026-03-01T12:01:29.000Z"}
      {"key":"b","n":3,"ts":"2026-03-01T12:03:09.000Z"}
      {"key":"a","n":null,"ts":"2026-03-01T12:02:15.000Z"}
      {"key":"b","n":2,"ts":"2026-03-01T12:00:41.000Z"}
      {"key":"a","n":4,"ts":"2026-03-01T12:00:45.000Z"}
      {"key":"a","n":2,"ts":"2026-03-01T12:03:14.000Z"}
      {"key":"a","n":2,"ts":"2026-03-01T12:01:33.000Z"}
      {"key":"a","n":8,"ts":"2026-03-01T12:02:35.000Z"}
      {"key":"a","n":2,"ts":"2026-03-01T12:01:06.000Z"}
      {"key":"b","n":1,"ts":"2026-03-01T12:00:46.000Z"}
      {"key":"b","n":5,"ts":"2026-03-01T12:03:19.000Z"}
      {"key":"a","n":9,"ts":"2026-03-01T12:00:52.000Z"}
      {"key":"a","n":0,"ts":"2026-03-01T12:02:08.000Z"}
  batches:
  - |
    {"key":"a","session_window":{"start":"2026-03-01T12:00:06.000Z","end":"2026-03-01T12:00:21.000Z"},"total":1,"n_sum":null,"first_n":null,"last_n":null,"ns":[],"kinds":[],"top":null,"spread":null,"middle":null,"near":null,"about":0,"mean":null,"_batch":0}
    {"key":"a","session_window":{"start":"2026-03-01T12:00:45.000Z","end":"2026-03-01T12:01:21.000Z"},"total":3,"n_sum":15,"first_n":4,"last_n":2,"ns":[4,9,2],"kinds":[2,4,9],"top":"9","spread":8.666666666666666,"middle":4.0,"near":4,"about":3,"mean":5.00000,"_batch":0}
    {"key":"a","session_window":{"start":"2026-03-01T12:01:28.000Z","end":"2026-03-01T12:01:54.000Z"},"total":3,"n_sum":9,"first_n":3,"last_n":4,"ns":[3,2,4],"kinds":[2,3,4],"top":"4","spread":0.6666666666666666,"middle":3.0,"near":3,"about":3,"mean":3.00000,"_batch":0}
    {"key":"a","session_window":{"start":"2026-03-01T12:02:07.000Z","end":"2026-03-01T12:02:30.000Z"},"total":3,"n_sum":7,"first_n":7,"last_n":null,"ns":[7,0],"kinds":[0,7],"top":"7","spread":12.25,"middle":3.5,"near":0,"about":2,"mean":3.50000,"_batch":0}
    {"key":"a","session_window":{"start":"2026-03-01T12:02:35.000Z","end":"2026-03-01T12:02:50.000Z"},"total":1,"n_sum":8,"first_n":8,"last_n":8,"ns":[8],"kinds":[8],"top":"8","spread":0.0,"middle":8.0,"near":8,"about":1,"mean":8.00000,"_batch":0}
    {"key":"a","session_window":{"start":"2026-03-01T12:03:14.000Z","end":"2026-03-01T12:03:29.000Z"},"total":1,"n_sum":2,"first_n":2,"last_n":2,"ns":[2],"kinds":[2],"top":"2","spread":0.0,"middle":2.0,"near":2,"about":1,"mean":2.00000,"_batch":0}
    {"key":"b","session_window":{"start":"2026-03-01T12:00:41.000Z","end":"2026-03-01T12:01:17.000Z"},"total":4,"n_sum":11,"first_n":2,"last_n":1,"ns":[2,1,7,1],"kinds":[1,2,7],"top":"7","spread":6.187499999999999,"middle":1.5,"near":1,"about":3,"mean":2.75000,"_batch":0}
    {"key":"b","session_window":{"start":"2026-03-01T12:01:22.000Z","end":"2026-03-01T12:01:44.000Z"},"total":2,"n_sum":3,"first_n":null,"last_n":3,"ns":[3],"kinds":[3],"top":"3","spread":0.0,"middle":3.0,"near":3,"about":1,"mean":3.00000,"_batch":0}
    {"key":"b","session_window":{"start":"2026-03-01T12:01:53.000Z","end":"2026-03-01T12:02:12.000Z"},"total":2,"n_sum":2,"first_n":2,"last_n":null,"ns":[2],"kinds":[2],"top":"2","spread":0.0,"middle":2.0,"near":2,"about":1,"mean":2.00000,"_batch":0}
    {"key":"b","session_window":{"start":"2026-03-01T12:02:42.000Z","end":"2026-03-01T12:02:57.000Z"},"total":1,"n_sum":6,"first_n":6,"last_n":6,"ns":[6],"kinds":[6],"top":"6","spread":0.0,"middle":6.0,"near":6,"about":1,"mean":6.00000,"_batch":0}
    {"key":"b","session_window":{"start":"2026-03-01T12:03:09.000Z","end":"2026-03-01T12:03:34.000Z"},"total":3,"n_sum":14,"first_n":3,"last_n":5,"ns":[3,6,5],"kinds":[3,5,6],"top":"6","spread":1.5555555555555556,"middle":5.0,"near":5,"about":3,"mean":4.66667,"_batch":0}
