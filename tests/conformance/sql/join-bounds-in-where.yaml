about: A time range in WHERE bounds an inner join of streams.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: id INT, key STRING, n INT, tags ARRAY<STRING>, place STRUCT<city STRING, zip INT>, ts TIMESTAMP
      max_files_per_trigger: 1
      watermark:
        column: ts
        delay: 10 seconds
    clicks:
      type: files
      path: clicks
      format: json
      schema: id BIGINT, key STRING, cost INT, at TIMESTAMP
      max_files_per_trigger: 1
      watermark:
        column: at
        delay: 10 seconds
  streams:
    result:
      sql: SELECT e.id, c.id AS click FROM events e JOIN clicks c ON e.key = c.key WHERE at BETWEEN ts AND ts + INTERVAL 15 SECONDS AND cost > 0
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
    clicks/1.json: |
      {"id":1,"key":"b","cost":0,"at":"2026-03-01T12:00:08.000Z"}
      {"id":2,"key":"a","cost":4,"at":"2026-03-01T12:00:24.000Z"}
      {"id":3,"key":null,"cost":4,"at":"2026-03-01T12:00:20.000Z"}
      {"id":4,"key":null,"cost":1,"at":"2026-03-01T12:00:03.000Z"}
      {"id":5,"key":null,"cost":0,"at":"2026-03-01T12:00:28.000Z"}
    clicks/2.json: |
      {"id":6,"key":"a","cost":0,"at":"2026-03-01T12:00:37.000Z"}
      {"id":7,"key":"c","cost":1,"at":"2026-03-01T12:00:58.000Z"}
      {"id":8,"key":"c","cost":2,"at":"2026-03-01T12:00:54.000Z"}
      {"id":9,"key":"b","cost":0,"at":"2026-03-01T12:00:53.000Z"}
      {"id":10,"key":"b","cost":4,"at":"2026-03-01T12:00:55.000Z"}
  batches:
  - |
    {"id":4,"click":2,"_batch":0}
    {"id":5,"click":2,"_batch":0}
  - |
    {"id":12,"click":7,"_batch":1}
    {"id":12,"click":8,"_batch":1}
    {"id":13,"click":10,"_batch":1}
- files:
    events/3.json: |
      {"id":14,"key":"a","n":5,"tags":["y",null],"place":{"city":"Oslo","zip":1},"ts":"2026-03-01T12:01:31.000Z"}
      {"id":15,"key":"c","n":3,"tags":["y",null],"place":{"city":"Oslo","zip":1},"ts":"2026-03-01T12:01:39.000Z"}
      {"id":16,"key":"a","n":null,"tags":null,"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:01:37.000Z"}
      {"id":17,"key":"a","n":1,"tags":null,"place":null,"ts":"2026-03-01T12:01:46.000Z"}
      {"id":18,"key":"c","n":3,"tags":null,"place":null,"ts":"2026-03-01T12:01:47.000Z"}
    clicks/3.json: |
      {"id":11,"key":"b","cost":1,"at":"2026-03-01T12:01:31.000Z"}
      {"id":12,"key":null,"cost":0,"at":"2026-03-01T12:01:39.000Z"}
      {"id":13,"key":"a","cost":4,"at":"2026-03-01T12:01:28.000Z"}
      {"id":14,"key":"b","cost":1,"at":"2026-03-01T12:01:42.000Z"}
  batches: []
