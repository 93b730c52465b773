about: Null, NaN, both zeros and nested values as keys.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: x DOUBLE, a ARRAY<DOUBLE>, s STRUCT<p:STRING,q:INT>
      max_files_per_trigger: 1
  streams:
    result:
      from: events
      steps:
      - aggregate:
          by:
          - x
          - a
          - s
          compute:
          - count(*) AS total
          - s.q + count(*) AS mixed
  sinks:
    out:
      type: console
      from: result
      mode: complete
      format: json
      batch_id_column: _batch
runs:
- files:
    events/01.json: |
      {"x":null,"a":[0.0],"s":null}
      {"x":-0.0,"a":null,"s":null}
      {"x":-0.0,"a":[-0.0],"s":{"p":null,"q":null}}
      {"x":-0.0,"a":null,"s":null}
      {"x":null,"a":null,"s":{"p":"","q":1}}
      {"x":"NaN","a":[-0.0],"s":{"p":null,"q":null}}
      {"x":null,"a":[-0.0],"s":{"p":"","q":1}}
      {"x":0.0,"a":[-0.0],"s":{"p":"","q":1}}
      {"x":"NaN","a":null,"s":{"p":null,"q":null}}
      {"x":0.0,"a":null,"s":{"p":"","q":1}}
      {"x":"NaN","a":null,"s":null}
      {"x":-0.0,"a":[0.0],"s":null}
      {"x":0.0,"a":null,"s":null}
      {"x":-0.0,"a":[0.0],"s":null}
  batches:
  - |
    {"x":"NaN","a":[0.0],"s":{"p":null,"q":null},"total":1,"mixed":null,"_batch":0}
    {"x":"NaN","a":null,"s":null,"total":1,"mixed":null,"_batch":0}
    {"x":"NaN","a":null,"s":{"p":null,"q":null},"total":1,"mixed":null,"_batch":0}
    {"x":0.0,"a":[0.0],"s":null,"total":2,"mixed":null,"_batch":0}
    {"x":0.0,"a":[0.0],"s":{"p":"","q":1},"total":1,"mixed":2,"_batch":0}
    {"x":0.0,"a":[0.0],"s":{"p":null,"q":null},"total":1,"mixed":null,"_batch":0}
    {"x":0.0,"a":null,"s":null,"total":3,"mixed":null,"_batch":0}
    {"x":0.0,"a":null,"s":{"p":"","q":1},"total":1,"mixed":2,"_batch":0}
    {"x":null,"a":[0.0],"s":null,"total":1,"mixed":null,"_batch":0}
    {"x":null,"a":[0.0],"s":{"p":"","q":1},"total":1,"mixed":2,"_batch":0}
    {"x":null,"a":null,"s":{"p":"","q":1},"total":1,"mixed":2,"_batch":0}
- files:
    events/02.json: |
      {"x":-0.0,"a":null,"s":{"p":"","q":1}}
      {"x":"NaN","a":[-0.0],"s":null}
      {"x":-0.0,"a":[-0.0],"s":null}
      {"x":-0.0,"a":null,"s":{"p":"","q":1}}
      {"x":"NaN","a":null,"s":{"p":null,"q":null}}
      {"x":"NaN","a":[0.0],"s":{"p":null,"q":null}}
      {"x":null,"a":null,"s":null}
      {"x":"NaN","a":null,"s":{"p":"","q":1}}
      {"x":null,"a":[-0.0],"s":{"p":null,"q":null}}
      {"x":null,"a":[0.0],"s":{"p":"","q":1}}
      {"x":-0.0,"a":[-0.0],"s":{"p":"","q":1}}
      {"x":0.0,"a":[-0.0],"s":{"p":null,"q":null}}
      {"x":0.0,"a":[-0.0],"s":null}
      {"x":-0.0,"a":[0.0],"s":{"p":"","q":1}}
  batches:
  - |
    {"x":"NaN","a":[0.0],"s":null,"total":1,"mixed":null,"_batch":1}
    {"x":"NaN","a":[0.0],"s":{"p":null,"q":null},"total":2,"mixed":null,"_batch":1}
    {"x":"NaN","a":null,"s":null,"total":1,"mixed":null,"_batch":1}
    {"x":"NaN","a":null,"s":{"p":"","q":1},"total":1,"mixed":2,"_batch":1}
    {"x":"NaN","a":null,"s":{"p":null,"q":null},"total":2,"mixed":null,"_batch":1}
    {"x":0.0,"a":[0.0],"s":null,"total":4,"mixed":null,"_batch":1}
    {"x":0.0,"a":[0.0],"s":{"p":"","q":1},"total":3,"mixed":4,"_batch":1}
    {"x":0.0,"a":[0.0],"s":{"p":null,"q":null},"total":2,"mixed":null,"_batch":1}
    {"x":0.0,"a":null,"s":null,"total":3,"mixed":null,"_batch":1}
    {"x":0.0,"a":null,"s":{"p":"","q":1},"total":3,"mixed":4,"_batch":1}
    {"x":null,"a":[0.0],"s":null,"total":1,"mixed":null,"_batch":1}
    {"x":null,"a":[0.0],"s":{"p":"","q":1},"total":2,"mixed":3,"_batch":1}
    {"x":null,"a":[0.0],"s":{"p":null,"q":null},"total":1,"mixed":null,"_batch":1}
    {"x":null,"a":null,"s":null,"total":1,"mixed":null,"_batch":1}
    {"x":null,"a":null,"s":{"p":"","q":1},"total":1,"mixed":2,"_batch":1}
