about: The names of columns without AS.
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
      sql: SELECT KEY, e.n, place.city, n + 1, CAST(id AS STRING), upper(key), -n, tags IS NULL FROM events AS e;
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
    {"KEY":"B","n":null,"city":"Oslo","(n + 1)":null,"id":"3","upper(key)":"B","(- n)":null,"(tags IS NULL)":false,"_batch":0}
    {"KEY":"B","n":null,"city":"Rome","(n + 1)":null,"id":"2","upper(key)":"B","(- n)":null,"(tags IS NULL)":true,"_batch":0}
    {"KEY":"a","n":-1,"city":"Rome","(n + 1)":0,"id":"5","upper(key)":"A","(- n)":1,"(tags IS NULL)":true,"_batch":0}
    {"KEY":"a","n":0,"city":"Oslo","(n + 1)":1,"id":"7","upper(key)":"A","(- n)":0,"(tags IS NULL)":false,"_batch":0}
    {"KEY":"a","n":5,"city":"Rome","(n + 1)":6,"id":"1","upper(key)":"A","(- n)":-5,"(tags IS NULL)":false,"_batch":0}
    {"KEY":"a","n":5,"city":"Rome","(n + 1)":6,"id":"6","upper(key)":"A","(- n)":-5,"(tags IS NULL)":false,"_batch":0}
    {"KEY":"a","n":null,"city":"Rome","(n + 1)":null,"id":"4","upper(key)":"A","(- n)":null,"(tags IS NULL)":true,"_batch":0}
