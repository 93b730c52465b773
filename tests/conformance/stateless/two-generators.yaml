about: Two generators in one select give every pair.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: id INT, xs ARRAY<INT>, m MAP<STRING, INT>
  streams:
    result:
      from: events
      steps:
      - select:
        - id
        - explode(xs) AS x
        - posexplode_outer(m) AS (p, k, v)
  sinks:
    out:
      type: console
      from: result
      format: json
      batch_id_column: _batch
runs:
- files:
    events/1.json: |
      {"id":1,"xs":[1,2],"m":{"a":1,"b":null}}
      {"id":2,"xs":[3]}
      {"id":3,"m":{"c":1}}
  batches:
  - |
    {"id":1,"x":1,"p":0,"k":"a","v":1,"_batch":0}
    {"id":1,"x":1,"p":1,"k":"b","v":null,"_batch":0}
    {"id":1,"x":2,"p":0,"k":"a","v":1,"_batch":0}
    {"id":1,"x":2,"p":1,"k":"b","v":null,"_batch":0}
    {"id":2,"x":3,"p":null,"k":null,"v":null,"_batch":0}
