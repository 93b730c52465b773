about: Two lateral views, one of them OUTER, and a filter on what they give.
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
      sql: SELECT id, t.*, k, m.v FROM events LATERAL VIEW OUTER posexplode(tags) t AS place_in_list, tag LATERAL VIEW explode(map('n', n, 'id', id)) m AS k, v WHERE v IS NOT NULL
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
  batches:
  - |
    {"id":1,"place_in_list":0,"tag":"x","k":"id","v":1,"_batch":0}
    {"id":1,"place_in_list":0,"tag":"x","k":"n","v":5,"_batch":0}
    {"id":2,"place_in_list":null,"tag":null,"k":"id","v":2,"_batch":0}
    {"id":3,"place_in_list":0,"tag":"x","k":"id","v":3,"_batch":0}
    {"id":3,"place_in_list":1,"tag":"y","k":"id","v":3,"_batch":0}
    {"id":4,"place_in_list":null,"tag":null,"k":"id","v":4,"_batch":0}
    {"id":5,"place_in_list":null,"tag":null,"k":"id","v":5,"_batch":0}
    {"id":5,"place_in_list":null,"tag":null,"k":"n","v":-1,"_batch":0}
    {"id":6,"place_in_list":0,"tag":"x","k":"id","v":6,"_batch":0}
    {"id":6,"place_in_list":0,"tag":"x","k":"n","v":5,"_batch":0}
    {"id":7,"place_in_list":0,"tag":"y","k":"id","v":7,"_batch":0}
    {"id":7,"place_in_list":0,"tag":"y","k":"n","v":0,"_batch":0}
    {"id":7,"place_in_list":1,"tag":null,"k":"id","v":7,"_batch":0}
    {"id":7,"place_in_list":1,"tag":null,"k":"n","v":0,"_batch":0}
