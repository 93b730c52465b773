about: ORDER BY a column of the subquery, then LIMIT, then a filter.
ordered: true
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: id INT, key STRING, n INT, tags ARRAY<STRING>, place STRUCT<city STRING, zip INT>, ts TIMESTAMP
      max_files_per_trigger: 1
  streams:
    result:
      sql: SELECT * FROM (SELECT upper(key) AS loud FROM (SELECT key, sum(id) AS total FROM events GROUP BY 1) ORDER BY total DESC, 1 LIMIT 1 + 2) WHERE loud IS NOT NULL
  sinks:
    out:
      type: console
      from: result
      mode: complete
      format: json
      batch_id_column: _batch
runs:
- files:
    events/1.json: |
      {"id":1,"key":"a","n":5,"tags":["x"],"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:00:03.000Z"}
      {"id":2,"key":"B","n":null,"tags":null,"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:00:20.000Z"}
      {"id":3,"key":"B","n":null,"tags":["x","y"],"place":{"city":"Oslo","zip":1},"ts":"2026-03-01T12:00:15.000Z"}
      {"id":4,"key":"a","n":null,"tags":null,"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:00:19.000Z"}
      {"id":5,"key":"a","n":-1,"tags":null,"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:00:23.000Z"}
      {"id":6,"key":"a","n":5,"tags":["x"],"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:00:00.000Z"}
      {"id":7,"key":"a","n":0,"tags":["y",null],"place":{"city":"Oslo","zip":1},"ts":"2026-03-01T12:00:28.000Z"}
    events/2.json: |
      {"id":8,"key":"a","n":0,"tags":["x"],"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:01:01.000Z"}
      {"id":9,"key":"a","n":-1,"tags":[],"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:00:54.000Z"}
      {"id":10,"key":"a","n":5,"tags":["x"],"place":null,"ts":"2026-03-01T12:00:56.000Z"}
      {"id":11,"key":"a","n":3,"tags":null,"place":null,"ts":"2026-03-01T12:01:02.000Z"}
      {"id":12,"key":"c","n":2,"tags":["y",null],"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:00:51.000Z"}
      {"id":13,"key":"b","n":0,"tags":["x"],"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:00:49.000Z"}
  batches:
  - |
    {"loud":"A","_batch":0}
    {"loud":"B","_batch":0}
  - |
    {"loud":"A","_batch":1}
    {"loud":"B","_batch":1}
    {"loud":"C","_batch":1}
- files:
    events/3.json: |
      {"id":14,"key":"a","n":5,"tags":["y",null],"place":{"city":"Oslo","zip":1},"ts":"2026-03-01T12:01:31.000Z"}
      {"id":15,"key":"c","n":3,"tags":["y",null],"place":{"city":"Oslo","zip":1},"ts":"2026-03-01T12:01:39.000Z"}
      {"id":16,"key":"a","n":null,"tags":null,"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:01:37.000Z"}
      {"id":17,"key":"a","n":1,"tags":null,"place":null,"ts":"2026-03-01T12:01:46.000Z"}
      {"id":18,"key":"c","n":3,"tags":null,"place":null,"ts":"2026-03-01T12:01:47.000Z"}
  batches:
  - |
    {"loud":"A","_batch":2}
    {"loud":"C","_batch":2}
    {"loud":"B","_batch":2}
