about: With no rows, a global aggregate gives zero counts, empty arrays and nulls.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: key STRING, t TINYINT, n INT, big BIGINT, f FLOAT, x DOUBLE, d DECIMAL(8,2), wide DECIMAL(36,10), tiny DECIMAL(38,36), text STRING
      max_files_per_trigger: 1
  streams:
    result:
      from: events
      steps:
      - filter: n > 100
      - aggregate:
          by: []
          compute:
          - count(*) AS c0
          - sum(n) AS c1
          - avg(d) AS c2
          - min(text) AS c3
          - collect_list(n) AS c4
          - collect_set(n) AS c5
          - percentile(n, array(0.5)) AS c6
          - approx_percentile(n, array(0.5)) AS c7
          - approx_count_distinct(n) AS c8
          - first(n) AS c9
          - bool_and(n > 0) AS c10
          - stddev(n) AS c11
          - count_if(n > 0) AS c12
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
      {"key":"a","t":null,"n":4,"big":-52637109000969719,"f":-4.75,"x":-2.003,"d":67.27,"wide":-20873.3052455,"tiny":0.553814268,"text":"8"}
      {"key":"c","t":117,"n":4,"big":-7584785339688583,"f":null,"x":0.313,"d":86.0,"wide":-15572.771932,"tiny":-0.271136059,"text":"3"}
  batches:
  - |
    {"c0":0,"c1":null,"c2":null,"c3":null,"c4":[],"c5":[],"c6":null,"c7":null,"c8":0,"c9":null,"c10":null,"c11":null,"c12":0,"_batch":0}
- files:
    events/02.json: |
      {"key":"a","t":122,"n":null,"big":14442345524363808,"f":2.25,"x":5.567,"d":null,"wide":28314.8700311,"tiny":0.356877843,"text":"18"}
      {"key":"a","t":96,"n":null,"big":null,"f":0.5,"x":-6.833,"d":90.3,"wide":-46317.6949554,"tiny":null,"text":"4"}
  batches:
  - |
    {"c0":0,"c1":null,"c2":null,"c3":null,"c4":[],"c5":[],"c6":null,"c7":null,"c8":0,"c9":null,"c10":null,"c11":null,"c12":0,"_batch":1}
