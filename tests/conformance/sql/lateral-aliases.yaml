about: An entry uses an earlier alias, unless a column or a lambda has that name.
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
      sql: SELECT id + 100 AS n, n AS old, id * 2 AS twice, twice + 1 AS odd, struct(odd) AS s, transform(array(1), twice -> twice + odd) AS t FROM events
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
    {"n":101,"old":5,"twice":2,"odd":3,"s":{"odd":3},"t":[4],"_batch":0}
    {"n":102,"old":null,"twice":4,"odd":5,"s":{"odd":5},"t":[6],"_batch":0}
    {"n":103,"old":null,"twice":6,"odd":7,"s":{"odd":7},"t":[8],"_batch":0}
    {"n":104,"old":null,"twice":8,"odd":9,"s":{"odd":9},"t":[10],"_batch":0}
    {"n":105,"old":-1,"twice":10,"odd":11,"s":{"odd":11},"t":[12],"_batch":0}
    {"n":106,"old":5,"twice":12,"odd":13,"s":{"odd":13},"t":[14],"_batch":0}
    {"n":107,"old":0,"twice":14,"odd":15,"s":{"odd":15},"t":[16],"_batch":0}
