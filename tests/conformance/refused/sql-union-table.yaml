about: A union of a stream and a table.
mentions: table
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
      sql: SELECT key FROM events UNION ALL SELECT key FROM regions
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
    regions/1.json: |
      {"key":"a","region":"north"}
refused: UNSUPPORTED_OPERATION
