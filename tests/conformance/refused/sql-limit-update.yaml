about: LIMIT in update mode.
mentions: LIMIT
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
      sql: SELECT key, count(*) FROM events GROUP BY key LIMIT 2
  sinks:
    out:
      type: console
      from: result
      mode: update
      format: json
      batch_id_column: _batch
runs:
- files:
    events/1.json: |
      {"id":1,"key":"a","n":5,"tags":["x"],"place":{"city":"Rome","zip":2},"ts":"2026-03-01T12:00:03.000Z"}
refused: UNSUPPORTED_OPERATION
