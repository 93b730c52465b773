about: Stored sessions merge with all that they have accumulated.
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
        delay: 4 minutes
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
      mode: append
      format: json
      batch_id_column: _batch
runs:
- files:
    events/01.json: |
      {"key":"a","n":9,"ts":"2026-03-01T12:01:50.698Z"}
      {"key":"a","n":0,"ts":"2026-03-01T12:01:21.064Z"}
      {"key":"a","n":1,"ts":"2026-03-01T12:02:04.970Z"}
      {"key":"b","n":0,"ts":"2026-03-01T12:00:45.223Z"}
      {"key":"a","n":8,"ts":"2026-03-01T12:02:08.993Z"}
      {"key":"b","n":7,"ts":"2026-03-01T12:00:19.349Z"}
      {"key":"a","n":3,"ts":"2026-03-01T12:03:07.072Z"}
      {"key":"a","n":0,"ts":"2026-03-01T12:01:07.269Z"}
    events/02.json: |
      {"key":"a","n":3,"ts":"2026-03-01T12:02:10.047Z"}
      {"key":"b","n":4,"ts":"2026-03-01T12:00:02.325Z"}
      {"key":"a","n":7,"ts":"2026-03-01T12:02:19.282Z"}
      {"key":"b","n":6,"ts":"2026-03-01T12:03:10.717Z"}
      {"key":"b","n":6,"ts":"2026-03-01T12:01:21.539Z"}
      {"key":"b","n":2,"ts":"2026-03-01T12:01:39.760Z"}
      {"key":"b","n":2,"ts":"2026-03-01T12:02:42.005Z"}
      {"key":"b","n":9,"ts":"2026-03-01T12:03:06.376Z"}
  batches: []
- files:
    events/03.json: |
      {"key":"a","n":3,"ts":"2026-03-01T12:02:49.116Z"}
      {"key":"a","n":0,"ts":"2026-03-01T12:01:43.694Z"}
      {"key":"b","n":7,"ts":"2026-03-01T12:02:20.668Z"}
      {"key":"b","n":9,"ts":"2026-03-01T12:00:00.473Z"}
      {"key":"b","n":8,"ts":"2026-03-01T12:01:27.592Z"}
      {"key":"b","n":3,"ts":"2026-03-01T12:02:41.791Z"}
      {"key":"b","n":5,"ts":"2026-03-01T12:03:02.064Z"}
      {"key":"b","n":9,"ts":"2026-03-01T12:02:48.677Z"}
    events/04.json: |
      {"key":"b","n":1,"ts":"2026-03-01T12:02:40.797Z"}
      {"key":"a","n":9,"ts":"2026-03-01T12:03:15.264Z"}
      {"key":"b","n":5,"ts":"2026-03-01T12:02:13.589Z"}
      {"key":"a","n":2,"ts":"2026-03-01T12:00:16.927Z"}
      {"key":"b","n":8,"ts":"2026-03-01T12:00:52.527Z"}
      {"key":"b","n":3,"ts":"2026-03-01T12:02:52.172Z"}
      {"key":"b","n":2,"ts":"2026-03-01T12:02:43.947Z"}
      {"key":"a","n":5,"ts":"2026-03-01T12:01:37.361Z"}
    events/05.json: |
      {"key":"b","n":1,"ts":"2026-03-01T12:15:00.000Z"}
      {"key":"b","n":2,"ts":"2026-03-01T12:15:00.000Z"}
      {"key":"b","n":6,"ts":"2026-03-01T12:15:00.000Z"}
      {"key":"a","n":5,"ts":"2026-03-01T12:15:00.000Z"}
      {"key":"b","n":8,"ts":"2026-03-01T12:15:00.000Z"}
      {"key":"b","n":7,"ts":"2026-03-01T12:15:00.000Z"}
      {"key":"a","n":4,"ts":"2026-03-01T12:15:00.000Z"}
      {"key":"b","n":4,"ts":"2026-03-01T12:15:00.000Z"}
  batches:
  - |
    {"key":"a","session_window":{"start":"2026-03-01T12:00:16.927Z","end":"2026-03-01T12:00:31.927Z"},"total":1,"n_sum":2,"first_n":2,"kinds":[2],"top":"2","spread":0.0,"middle":2.0,"near":2,"about":1,"mean":2.00000,"_batch":6}
    {"key":"a","session_window":{"start":"2026-03-01T12:01:07.269Z","end":"2026-03-01T12:01:36.064Z"},"total":2,"n_sum":0,"first_n":0,"kinds":[0],"top":"0","spread":0.0,"middle":0.0,"near":0,"about":1,"mean":0.00000,"_batch":6}
    {"key":"a","session_window":{"start":"2026-03-01T12:01:37.361Z","end":"2026-03-01T12:02:34.282Z"},"total":7,"n_sum":33,"first_n":5,"kinds":[0,1,3,5,7,8,9],"top":"9","spread":10.489795918367347,"middle":5.0,"near":5,"about":7,"mean":4.71429,"_batch":6}
    {"key":"a","session_window":{"start":"2026-03-01T12:02:49.116Z","end":"2026-03-01T12:03:04.116Z"},"total":1,"n_sum":3,"first_n":3,"kinds":[3],"top":"3","spread":0.0,"middle":3.0,"near":3,"about":1,"mean":3.00000,"_batch":6}
    {"key":"a","session_window":{"start":"2026-03-01T12:03:07.072Z","end":"2026-03-01T12:03:30.264Z"},"total":2,"n_sum":12,"first_n":3,"kinds":[3,9],"top":"9","spread":9.0,"middle":6.0,"near":3,"about":2,"mean":6.00000,"_batch":6}
    {"key":"b","session_window":{"start":"2026-03-01T12:00:00.473Z","end":"2026-03-01T12:00:17.325Z"},"total":2,"n_sum":13,"first_n":9,"kinds":[4,9],"top":"9","spread":6.25,"middle":6.5,"near":4,"about":2,"mean":6.50000,"_batch":6}
    {"key":"b","session_window":{"start":"2026-03-01T12:00:19.349Z","end":"2026-03-01T12:00:34.349Z"},"total":1,"n_sum":7,"first_n":7,"kinds":[7],"top":"7","spread":0.0,"middle":7.0,"near":7,"about":1,"mean":7.00000,"_batch":6}
    {"key":"b","session_window":{"start":"2026-03-01T12:00:45.223Z","end":"2026-03-01T12:01:07.527Z"},"total":2,"n_sum":8,"first_n":0,"kinds":[0,8],"top":"8","spread":16.0,"middle":4.0,"near":0,"about":2,"mean":4.00000,"_batch":6}
    {"key":"b","session_window":{"start":"2026-03-01T12:01:21.539Z","end":"2026-03-01T12:01:54.760Z"},"total":3,"n_sum":16,"first_n":6,"kinds":[2,6,8],"top":"8","spread":6.222222222222222,"middle":6.0,"near":6,"about":3,"mean":5.33333,"_batch":6}
    {"key":"b","session_window":{"start":"2026-03-01T12:02:13.589Z","end":"2026-03-01T12:02:35.668Z"},"total":2,"n_sum":12,"first_n":5,"kinds":[5,7],"top":"7","spread":1.0,"middle":6.0,"near":5,"about":2,"mean":6.00000,"_batch":6}
    {"key":"b","session_window":{"start":"2026-03-01T12:02:40.797Z","end":"2026-03-01T12:03:25.717Z"},"total":9,"n_sum":40,"first_n":1,"kinds":[1,2,3,5,6,9],"top":"9","spread":8.024691358024691,"middle":3.0,"near":3,"about":6,"mean":4.44444,"_batch":6}
