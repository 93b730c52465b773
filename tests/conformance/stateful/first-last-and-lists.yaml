about: first, last and lists follow the order of the rows.
pipeline:
  sources:
    events:
      type: files
      path: events
      format: json
      schema: key STRING, n INT, text STRING, a ARRAY<INT>, s STRUCT<p:STRING,q:INT>, m MAP<STRING,INT>, wide DECIMAL(30,4), flag BOOLEAN, day DATE
      max_files_per_trigger: 1
  streams:
    result:
      from: events
      steps:
      - aggregate:
          by:
          - key
          compute:
          - first(text) AS c0
          - first(text, true) AS c1
          - last(s) AS c2
          - last(a) IGNORE NULLS AS c3
          - first_value(m) AS c4
          - last_value(wide, false) AS c5
          - any_value(n, true) AS c6
          - collect_list(text) AS c7
          - array_agg(m) AS c8
          - sort_array(collect_set(s)) AS c9
          - sort_array(collect_set(a)) AS c10
          - collect_list(n) FILTER (WHERE n > 5) AS c11
          - some(flag) AS c12
          - every(flag) AS c13
          - count(n, text) AS c14
          - count_if(flag) AS c15
          - first(n) FILTER (WHERE flag) AS c16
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
      {"key":"b","n":2,"text":"Z","a":null,"s":null,"m":{"k":7},"wide":null,"flag":false,"day":null}
      {"key":"c","n":2,"text":"a longer text than the others","a":[1],"s":{"p":"x","q":4},"m":{"k":5},"wide":965738978836269,"flag":false,"day":"2026-03-02"}
      {"key":"b","n":3,"text":"a longer text than the others","a":[],"s":{"p":"x","q":8},"m":{"k":0},"wide":null,"flag":false,"day":"2026-03-01"}
      {"key":"c","n":3,"text":"a","a":[],"s":null,"m":{"k":0},"wide":null,"flag":null,"day":"2026-03-05"}
      {"key":"b","n":null,"text":"","a":[-1,-1,2],"s":{"p":null,"q":6},"m":{"k":2},"wide":null,"flag":true,"day":"2026-03-03"}
      {"key":"b","n":null,"text":null,"a":[],"s":{"p":null,"q":0},"m":{"k":7},"wide":-176126273035293,"flag":false,"day":"2026-03-02"}
      {"key":"c","n":3,"text":"ab","a":[-1,null],"s":null,"m":{"k":7},"wide":-172315493977752,"flag":false,"day":null}
    events/02.json: |
      {"key":"a","n":2,"text":"a","a":null,"s":{"p":"y","q":0},"m":{"k":4},"wide":999878405523564,"flag":true,"day":"2026-03-04"}
      {"key":"b","n":null,"text":"é","a":null,"s":{"p":"x","q":8},"m":{"k":5},"wide":246762605753602,"flag":true,"day":"2026-03-04"}
      {"key":"a","n":3,"text":"ab","a":[-1,2],"s":{"p":"y","q":3},"m":{"k":4},"wide":-277189122456262,"flag":null,"day":null}
      {"key":"c","n":2,"text":"a longer text than the others","a":[null],"s":{"p":"y","q":5},"m":{"k":2},"wide":-223306573735945,"flag":null,"day":"2026-03-04"}
      {"key":"c","n":2,"text":"a","a":[null,2],"s":{"p":"x","q":0},"m":null,"wide":-921616627815373,"flag":false,"day":"2026-03-02"}
      {"key":"c","n":2,"text":"ab","a":[1,-1],"s":{"p":null,"q":2},"m":null,"wide":-423847567448604,"flag":true,"day":"2026-03-01"}
      {"key":"a","n":2,"text":"ab","a":[null,1,0],"s":{"p":"y","q":1},"m":null,"wide":null,"flag":null,"day":"2026-03-01"}
  batches:
  - |
    {"key":"b","c0":"Z","c1":"Z","c2":{"p":null,"q":0},"c3":[],"c4":{"k":7},"c5":-176126273035293.0000,"c6":2,"c7":["Z","a longer text than the others",""],"c8":[{"k":7},{"k":0},{"k":2},{"k":7}],"c9":[{"p":null,"q":0},{"p":null,"q":6},{"p":"x","q":8}],"c10":[[],[-1,-1,2]],"c11":[],"c12":true,"c13":false,"c14":2,"c15":1,"c16":null,"_batch":0}
    {"key":"c","c0":"a longer text than the others","c1":"a longer text than the others","c2":null,"c3":[-1,null],"c4":{"k":5},"c5":-172315493977752.0000,"c6":2,"c7":["a longer text than the others","a","ab"],"c8":[{"k":5},{"k":0},{"k":7}],"c9":[{"p":"x","q":4}],"c10":[[],[-1,null],[1]],"c11":[],"c12":false,"c13":false,"c14":3,"c15":0,"c16":null,"_batch":0}
  - |
    {"key":"a","c0":"a","c1":"a","c2":{"p":"y","q":1},"c3":[null,1,0],"c4":{"k":4},"c5":null,"c6":2,"c7":["a","ab","ab"],"c8":[{"k":4},{"k":4}],"c9":[{"p":"y","q":0},{"p":"y","q":1},{"p":"y","q":3}],"c10":[[null,1,0],[-1,2]],"c11":[],"c12":true,"c13":true,"c14":3,"c15":1,"c16":2,"_batch":1}
    {"key":"b","c0":"Z","c1":"Z","c2":{"p":"x","q":8},"c3":[],"c4":{"k":7},"c5":246762605753602.0000,"c6":2,"c7":["Z","a longer text than the others","","é"],"c8":[{"k":7},{"k":0},{"k":2},{"k":7},{"k":5}],"c9":[{"p":null,"q":0},{"p":null,"q":6},{"p":"x","q":8}],"c10":[[],[-1,-1,2]],"c11":[],"c12":true,"c13":false,"c14":2,"c15":2,"c16":null,"_batch":1}
    {"key":"c","c0":"a longer text than the others","c1":"a longer text than the others","c2":{"p":null,"q":2},"c3":[1,-1],"c4":{"k":5},"c5":-423847567448604.0000,"c6":2,"c7":["a longer text than the others","a","ab","a longer text than the others","a","ab"],"c8":[{"k":5},{"k":0},{"k":7},{"k":2}],"c9":[{"p":null,"q":2},{"p":"x","q":0},{"p":"x","q":4},{"p":"y","q":5}],"c10":[[],[null],[null,2],[-1,null],[1],[1,-1]],"c11":[],"c12":true,"c13":false,"c14":6,"c15":1,"c16":2,"_batch":1}
- files:
    events/03.json: |
      {"key":"a","n":null,"text":null,"a":[0,-1],"s":{"p":"x","q":7},"m":{"k":3},"wide":null,"flag":null,"day":"2026-03-08"}
      {"key":"a","n":2,"text":"é","a":[null],"s":null,"m":{"k":7},"wide":-654645484347387,"flag":true,"day":"2026-03-04"}
      {"key":"b","n":1,"text":"a","a":null,"s":{"p":null,"q":0},"m":null,"wide":777940375144210,"flag":null,"day":null}
      {"key":"b","n":1,"text":null,"a":null,"s":{"p":"x","q":9},"m":{"k":2},"wide":508481044082188,"flag":false,"day":null}
      {"key":"c","n":3,"text":"ab","a":[1,null],"s":{"p":null,"q":4},"m":null,"wide":-164209232928344,"flag":false,"day":"2026-03-08"}
      {"key":"a","n":1,"text":"a","a":null,"s":{"p":"y","q":0},"m":{"k":0},"wide":-496277265115704,"flag":true,"day":"2026-03-09"}
      {"key":"a","n":null,"text":"ab","a":[-1,2],"s":null,"m":{"k":1},"wide":127603230322121,"flag":null,"day":"2026-03-03"}
  batches:
  - |
    {"key":"a","c0":"a","c1":"a","c2":null,"c3":[-1,2],"c4":{"k":4},"c5":127603230322121.0000,"c6":2,"c7":["a","ab","ab","é","a","ab"],"c8":[{"k":4},{"k":4},{"k":3},{"k":7},{"k":0},{"k":1}],"c9":[{"p":"x","q":7},{"p":"y","q":0},{"p":"y","q":1},{"p":"y","q":3}],"c10":[[null],[null,1,0],[-1,2],[0,-1]],"c11":[],"c12":true,"c13":true,"c14":5,"c15":3,"c16":2,"_batch":2}
    {"key":"b","c0":"Z","c1":"Z","c2":{"p":"x","q":9},"c3":[],"c4":{"k":7},"c5":508481044082188.0000,"c6":2,"c7":["Z","a longer text than the others","","é","a"],"c8":[{"k":7},{"k":0},{"k":2},{"k":7},{"k":5},{"k":2}],"c9":[{"p":null,"q":0},{"p":null,"q":6},{"p":"x","q":8},{"p":"x","q":9}],"c10":[[],[-1,-1,2]],"c11":[],"c12":true,"c13":false,"c14":3,"c15":2,"c16":null,"_batch":2}
    {"key":"c","c0":"a longer text than the others","c1":"a longer text than the others","c2":{"p":null,"q":4},"c3":[1,null],"c4":{"k":5},"c5":-164209232928344.0000,"c6":2,"c7":["a longer text than the others","a","ab","a longer text than the others","a","ab","ab"],"c8":[{"k":5},{"k":0},{"k":7},{"k":2}],"c9":[{"p":null,"q":2},{"p":null,"q":4},{"p":"x","q":0},{"p":"x","q":4},{"p":"y","q":5}],"c10":[[],[null],[null,2],[-1,null],[1],[1,null],[1,-1]],"c11":[],"c12":true,"c13":false,"c14":7,"c15":1,"c16":2,"_batch":2}
