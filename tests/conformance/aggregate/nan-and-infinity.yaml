about: NaN is above every number, and spreads through totals.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: key STRING, x DOUBLE, n INT
      max_files_per_trigger: 1
  streams:
    result:
      from: events
      steps:
      - aggregate:
          by:
          - key
          compute:
          - min(x) AS c0
          - max(x) AS c1
          - sum(x) AS c2
          - avg(x) AS c3
          - max_by(n, x) AS c4
          - min_by(n, x) AS c5
          - max(array(x)) AS c6
          - approx_count_distinct(x) AS c7
          - count(x) AS c8
          - var_pop(x) AS c9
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
      {"key":"a","x":-2.0,"n":53}
      {"key":"c","x":-2.0,"n":24}
      {"key":"c","x":1.5,"n":10}
      {"key":"a","x":null,"n":64}
    events/02.json: |
      {"key":"c","x":3.0,"n":9}
      {"key":"b","x":"NaN","n":51}
      {"key":"c","x":1.5,"n":20}
      {"key":"c","x":1.5,"n":12}
  batches:
  - |
    {"key":"a","c0":-2.0,"c1":-2.0,"c2":-2.0,"c3":-2.0,"c4":53,"c5":53,"c6":[-2.0],"c7":1,"c8":1,"c9":0.0,"_batch":0}
    {"key":"c","c0":-2.0,"c1":1.5,"c2":-0.5,"c3":-0.25,"c4":10,"c5":24,"c6":[1.5],"c7":2,"c8":2,"c9":3.0625,"_batch":0}
  - |
    {"key":"b","c0":"NaN","c1":"NaN","c2":"NaN","c3":"NaN","c4":51,"c5":51,"c6":["NaN"],"c7":1,"c8":1,"c9":"NaN","_batch":1}
    {"key":"c","c0":-2.0,"c1":3.0,"c2":5.5,"c3":1.1,"c4":9,"c5":24,"c6":[3.0],"c7":3,"c8":5,"c9":2.7399999999999998,"_batch":1}
- files:
    events/03.json: |
      {"key":"c","x":"Infinity","n":51}
      {"key":"c","x":1.5,"n":53}
      {"key":"b","x":1.5,"n":54}
      {"key":"a","x":1.5,"n":96}
    events/04.json: |
      {"key":"c","x":-2.0,"n":54}
      {"key":"b","x":null,"n":99}
      {"key":"b","x":"-Infinity","n":51}
      {"key":"c","x":0.0,"n":27}
  batches:
  - |
    {"key":"a","c0":-2.0,"c1":1.5,"c2":-0.5,"c3":-0.25,"c4":96,"c5":53,"c6":[1.5],"c7":2,"c8":2,"c9":3.0625,"_batch":2}
    {"key":"b","c0":1.5,"c1":"NaN","c2":"NaN","c3":"NaN","c4":51,"c5":54,"c6":["NaN"],"c7":2,"c8":2,"c9":"NaN","_batch":2}
    {"key":"c","c0":-2.0,"c1":"Infinity","c2":"Infinity","c3":"Infinity","c4":51,"c5":24,"c6":["Infinity"],"c7":4,"c8":7,"c9":"NaN","_batch":2}
  - |
    {"key":"b","c0":"-Infinity","c1":"NaN","c2":"NaN","c3":"NaN","c4":51,"c5":51,"c6":["NaN"],"c7":3,"c8":3,"c9":"NaN","_batch":3}
    {"key":"c","c0":-2.0,"c1":"Infinity","c2":"Infinity","c3":"Infinity","c4":51,"c5":54,"c6":["Infinity"],"c7":5,"c8":9,"c9":"NaN","_batch":3}
