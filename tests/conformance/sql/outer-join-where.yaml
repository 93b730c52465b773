about: WHERE runs after an outer join.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: id INT, key STRING, n INT, tags ARRAY<STRING>, place STRUCT<city STRING, zip INT>, ts TIMESTAMP
      max_files_per_trigger: 1
  tables:
    regions:
      type: files
      path: regions
      format: json
      schema: key STRING, region STRING
  streams:
    result:
      sql: SELECT e.id, r.region FROM regions r RIGHT OUTER JOIN events e ON e.key = r.key WHERE r.key IS NULL OR length(r.region) < e.id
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
    regions/1.json: |
      {"key":"a","region":"north"}
      {"key":"b","region":"north"}
      {"key":"z","region":"south"}
  batches:
  - |
    {"id":2,"region":null,"_batch":0}
    {"id":3,"region":null,"_batch":0}
    {"id":6,"region":"north","_batch":0}
    {"id":7,"region":"north","_batch":0}
