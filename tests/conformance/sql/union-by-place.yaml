about: UNION ALL matches by place and widens types.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: id INT, key STRING, n INT, tags ARRAY<STRING>, place STRUCT<city STRING, zip INT>, ts TIMESTAMP
      max_files_per_trigger: 1
    clicks:
      type: files
      path: clicks
      format: json
      schema: id BIGINT, key STRING, cost INT, at TIMESTAMP
      max_files_per_trigger: 1
  streams:
    result:
      sql: SELECT id, key, n FROM events UNION ALL SELECT id, NULL, cost / 2 AS key FROM clicks
  sinks:
    out:
      type: console
      from: result
      mode: append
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
    clicks/1.json: |
      {"id":1,"key":"b","cost":0,"at":"2026-03-01T12:00:08.000Z"}
      {"id":2,"key":"a","cost":4,"at":"2026-03-01T12:00:24.000Z"}
      {"id":3,"key":null,"cost":4,"at":"2026-03-01T12:00:20.000Z"}
      {"id":4,"key":null,"cost":1,"at":"2026-03-01T12:00:03.000Z"}
      {"id":5,"key":null,"cost":0,"at":"2026-03-01T12:00:28.000Z"}
  batches:
  - |
    {"id":1,"key":"a","n":5.0,"_batch":0}
    {"id":1,"key":null,"n":0.0,"_batch":0}
    {"id":2,"key":"B","n":null,"_batch":0}
    {"id":2,"key":null,"n":2.0,"_batch":0}
    {"id":3,"key":"B","n":null,"_batch":0}
    {"id":3,"key":null,"n":2.0,"_batch":0}
    {"id":4,"key":"a","n":null,"_batch":0}
    {"id":4,"key":null,"n":0.5,"_batch":0}
    {"id":5,"key":"a","n":-1.0,"_batch":0}
    {"id":5,"key":null,"n":0.0,"_batch":0}
    {"id":6,"key":"a","n":5.0,"_batch":0}
    {"id":7,"key":"a","n":0.0,"_batch":0}
