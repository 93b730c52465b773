about: In append mode LIMIT counts over all batches and restarts.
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
      sql: SELECT id FROM events WHERE id > 2 LIMIT 13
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
    events/2.json: |
      {"id":8,"key":"a","n":0,"tags":["x"],"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:01:01.000Z"}
      {"id":9,"key":"a","n":-1,"tags":[],"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:00:54.000Z"}
      {"id":10,"key":"a","n":5,"tags":["x"],"place":null,"ts":"2026-03-01T12:00:56.000Z"}
      {"id":11,"key":"a","n":3,"tags":null,"place":null,"ts":"2026-03-01T12:01:02.000Z"}
      {"id":12,"key":"c","n":2,"tags":["y",null],"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:00:51.000Z"}
      {"id":13,"key":"b","n":0,"tags":["x"],"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:00:49.000Z"}
  batches:
  - |
    {"id":3,"_batch":0}
    {"id":4,"_batch":0}
    {"id":5,"_batch":0}
    {"id":6,"_batch":0}
    {"id":7,"_batch":0}
  - |
    {"id":10,"_batch":1}
    {"id":11,"_batch":1}
    {"id":12,"_batch":1}
    {"id":13,"_batch":1}
    {"id":8,"_batch":1}
    {"id":9,"_batch":1}
- files:
    events/3.json: |
      {"id":14,"key":"a","n":5,"tags":["y",null],"place":{"city":"Oslo","zip":1},"ts":"2026-03-01T12:01:31.000Z"}
      {"id":15,"key":"c","n":3,"tags":["y",null],"place":{"city":"Oslo","zip":1},"ts":"2026-03-01T12:01:39.000Z"}
      {"id":16,"key":"a","n":null,"tags":null,"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:01:37.000Z"}
      {"id":17,"key":"a","n":1,"tags":null,"place":null,"ts":"2026-03-01T12:01:46.000Z"}
      {"id":18,"key":"c","n":3,"tags":null,"place":null,"ts":"2026-03-01T12:01:47.000Z"}
  batches:
  - |
    {"id":14,"_batch":2}
    {"id":15,"_batch":2}
