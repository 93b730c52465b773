about: A union matches nested fields by name, and widens them.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: 'id INT, s STRUCT<x: INT, y: STRING>, l ARRAY<STRUCT<a: INT, b: INT>>'
    more:
      type: files
      path: more
      format: json
      schema: 'l ARRAY<STRUCT<b: INT, a: INT>>, s STRUCT<y: STRING, x: BIGINT>, id BIGINT'
  streams:
    result:
      from: events
      steps:
      - union:
        - more
  sinks:
    out:
      type: console
      from: result
      format: json
      batch_id_column: _batch
runs:
- files:
    events/1.json: |
      {"id":1,"s":{"x":1,"y":"p"},"l":[{"a":1,"b":2}]}
    more/1.json: |
      {"id":2,"s":{"x":2,"y":"q"},"l":[{"a":3,"b":4},null]}
      {"id":3}
  batches:
  - |
    {"id":1,"s":{"x":1,"y":"p"},"l":[{"a":1,"b":2}],"_batch":0}
    {"id":2,"s":{"x":2,"y":"q"},"l":[{"a":3,"b":4},null],"_batch":0}
    {"id":3,"s":null,"l":null,"_batch":0}
