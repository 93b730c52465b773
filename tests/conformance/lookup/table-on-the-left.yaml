about: A table on the left, with a condition beyond its key.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: id INT, key STRING
  tables:
    names:
      type: files
      path: names
      format: json
      schema: key STRING, name STRING
  streams:
    result:
      from: names
      steps:
      - join:
          with: events
          condition: names.key <=> events.key AND (name <> 'y' OR id > 1)
          type: right_outer
      - select:
        - id
        - name
  sinks:
    out:
      type: console
      from: result
      format: json
      batch_id_column: _batch
runs:
- files:
    events/1.json: |
      {"id":1,"key":"a"}
      {"id":2,"key":"b"}
      {"id":3}
    names/1.json: |
      {"key":"a","name":"x"}
      {"key":"a","name":"y"}
      {"name":"z"}
  batches:
  - |
    {"id":1,"name":"x","_batch":0}
    {"id":2,"name":null,"_batch":0}
    {"id":3,"name":"z","_batch":0}
