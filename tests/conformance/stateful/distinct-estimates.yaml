about: approx_count_distinct gives the estimates that Spark gives, for each type.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: n INT
      max_files_per_trigger: 1
  streams:
    result:
      from: events
      steps:
      - select:
        - explode(sequence(n, n + 299)) AS i
      - aggregate:
          by: []
          compute:
          - approx_count_distinct(i) AS c0
          - approx_count_distinct(CAST(i AS BIGINT)) AS c1
          - approx_count_distinct(CAST(i AS STRING)) AS c2
          - approx_count_distinct(i / 8) AS c3
          - approx_count_distinct(CAST(i AS FLOAT)) AS c4
          - approx_count_distinct(CAST(i AS DECIMAL(9,2))) AS c5
          - approx_count_distinct(CAST(i - 200 AS DECIMAL(30,2))) AS c6
          - approx_count_distinct(date_add(DATE '2026-01-01', i)) AS c7
          - approx_count_distinct(timestamp_seconds(i)) AS c8
          - approx_count_distinct(i > 3) AS c9
          - approx_count_distinct(array(i, 1)) AS c10
          - approx_count_distinct(struct(i, 'a')) AS c11
          - approx_count_distinct(i, 0.01) AS c12
          - approx_count_distinct(i, 0.3) AS c13
  sinks:
    out:
      type: console
      from: result
      mode: update
      format: json
      batch_id_column: _batch
runs:
- files:
    events/01.json: |
      {"n":0}
    events/02.json: |
      {"n":150}
      {"n":400}
  batches:
  - |
    {"c0":295,"c1":296,"c2":296,"c3":298,"c4":300,"c5":291,"c6":281,"c7":315,"c8":295,"c9":2,"c10":298,"c11":295,"c12":298,"c13":317,"_batch":0}
  - |
    {"c0":698,"c1":698,"c2":675,"c3":679,"c4":698,"c5":675,"c6":710,"c7":756,"c8":734,"c9":2,"c10":730,"c11":714,"c12":700,"c13":795,"_batch":1}
- files:
    events/03.json: |
      {"n":700}
  batches:
  - |
    {"c0":1026,"c1":1026,"c2":1034,"c3":990,"c4":1041,"c5":919,"c6":957,"c7":1049,"c8":1026,"c9":2,"c10":1012,"c11":1081,"c12":1002,"c13":1044,"_batch":2}
