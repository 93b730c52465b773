about: Map keys that differ in letter case are different keys and arguments.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: m MAP<STRING, INT>
  streams:
    result:
      from: events
      steps:
      - aggregate:
          by:
          - m.K AS upper_key
          - m.k AS lower_key
          compute:
          - sum(m.A) AS upper_sum
          - sum(m.a) AS lower_sum
          - max(transform(array(m), x -> x.A)) AS uppers
          - max(transform(array(m), x -> x.a)) AS lowers
  sinks:
    out:
      type: console
      format: json
      batch_id_column: _batch
      from: result
      mode: complete
runs:
- files:
    events/1.json: |
      {"m":{"K":1,"k":2,"A":10,"a":1}}
      {"m":{"K":1,"k":2,"A":20,"a":2}}
      {"m":{"K":1,"k":3,"A":40,"a":4}}
  batches:
  - |
    {"upper_key":1,"lower_key":2,"upper_sum":30,"lower_sum":3,"uppers":[20],"lowers":[2],"_batch":0}
    {"upper_key":1,"lower_key":3,"upper_sum":40,"lower_sum":4,"uppers":[40],"lowers":[4],"_batch":0}
