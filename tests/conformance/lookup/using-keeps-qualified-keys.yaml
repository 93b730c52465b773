about: After using, each side's key can still be named by its stream.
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
      from: events
      steps:
      - join:
          with: names
          using:
          - key
          type: left
      - filter: names.key IS NULL OR name = 'x'
      - select:
        - key
        - events.key AS ours
        - names.key AS theirs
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
    {"key":"a","ours":"a","theirs":"a","name":"x","_batch":0}
    {"key":"b","ours":"b","theirs":null,"name":null,"_batch":0}
    {"key":null,"ours":null,"theirs":null,"name":null,"_batch":0}
