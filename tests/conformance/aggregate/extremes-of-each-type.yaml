about: min, max, min_by and max_by of text, nested values and more; ties go to the later row.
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
          - min(text) AS c0
          - min(a) AS c1
          - min(s) AS c2
          - min(wide) AS c3
          - min(flag) AS c4
          - min(day) AS c5
          - max(text) AS c6
          - max(a) AS c7
          - max(s) AS c8
          - max(wide) AS c9
          - max(flag) AS c10
          - max(day) AS c11
          - max_by(text, n) AS c12
          - min_by(m, n) AS c13
          - max_by(n, s) AS c14
          - min_by(a, text) AS c15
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
      {"key":"b","n":2,"text":null,"a":null,"s":{"p":"y","q":1},"m":null,"wide":-814813335588821,"flag":true,"day":null}
      {"key":"c","n":2,"text":null,"a":[],"s":{"p":null,"q":7},"m":{"k":2},"wide":-852471218617380,"flag":true,"day":"2026-03-06"}
      {"key":"b","n":null,"text":"a longer text than the others","a":[0,0,null],"s":{"p":"y","q":null},"m":{"k":1},"wide":432861428101068,"flag":false,"day":"2026-03-09"}
      {"key":"a","n":2,"text":"ab","a":[1,1],"s":{"p":"x","q":2},"m":{"k":4},"wide":-301778962161982,"flag":false,"day":"2026-03-06"}
      {"key":"c","n":1,"text":"é","a":null,"s":{"p":null,"q":5},"m":{"k":8},"wide":-321860812163354,"flag":true,"day":null}
      {"key":"a","n":1,"text":null,"a":[1],"s":{"p":null,"q":8},"m":{"k":9},"wide":165494940436338,"flag":true,"day":null}
      {"key":"a","n":null,"text":null,"a":null,"s":{"p":null,"q":3},"m":{"k":6},"wide":145210829876274,"flag":null,"day":"2026-03-08"}
      {"key":"a","n":2,"text":"ab","a":[],"s":{"p":null,"q":1},"m":{"k":1},"wide":-407101903911834,"flag":true,"day":"2026-03-07"}
    events/02.json: |
      {"key":"c","n":2,"text":null,"a":null,"s":{"p":"x","q":3},"m":null,"wide":-260164443975610,"flag":true,"day":"2026-03-09"}
      {"key":"c","n":null,"text":"","a":[1],"s":null,"m":{"k":1},"wide":-223439153138099,"flag":null,"day":"2026-03-03"}
      {"key":"c","n":1,"text":null,"a":[0,-1],"s":null,"m":{"k":1},"wide":423719946543158,"flag":null,"day":"2026-03-04"}
      {"key":"b","n":2,"text":"é","a":[-1,1],"s":{"p":"y","q":9},"m":{"k":0},"wide":-778646950345151,"flag":false,"day":"2026-03-04"}
      {"key":"a","n":3,"text":"a","a":[1],"s":{"p":"x","q":1},"m":{"k":2},"wide":-218206032941923,"flag":true,"day":"2026-03-03"}
      {"key":"a","n":3,"text":null,"a":[],"s":{"p":"x","q":null},"m":{"k":1},"wide":-943312247668277,"flag":true,"day":"2026-03-09"}
      {"key":"b","n":3,"text":null,"a":[],"s":{"p":"y","q":7},"m":{"k":2},"wide":741620787958608,"flag":true,"day":"2026-03-04"}
      {"key":"b","n":2,"text":null,"a":[0],"s":{"p":null,"q":5},"m":null,"wide":null,"flag":null,"day":"2026-03-05"}
  batches:
  - |
    {"key":"a","c0":"ab","c1":[],"c2":{"p":null,"q":1},"c3":-407101903911834.0000,"c4":false,"c5":"2026-03-06","c6":"ab","c7":[1,1],"c8":{"p":"x","q":2},"c9":165494940436338.0000,"c10":true,"c11":"2026-03-08","c12":"ab","c13":{"k":9},"c14":2,"c15":[],"_batch":0}
    {"key":"b","c0":"a longer text than the others","c1":[0,0,null],"c2":{"p":"y","q":null},"c3":-814813335588821.0000,"c4":false,"c5":"2026-03-09","c6":"a longer text than the others","c7":[0,0,null],"c8":{"p":"y","q":1},"c9":432861428101068.0000,"c10":true,"c11":"2026-03-09","c12":null,"c13":null,"c14":2,"c15":[0,0,null],"_batch":0}
    {"key":"c","c0":"é","c1":[],"c2":{"p":null,"q":5},"c3":-852471218617380.0000,"c4":true,"c5":"2026-03-06","c6":"é","c7":[],"c8":{"p":null,"q":7},"c9":-321860812163354.0000,"c10":true,"c11":"2026-03-06","c12":null,"c13":{"k":8},"c14":2,"c15":null,"_batch":0}
  - |
    {"key":"a","c0":"a","c1":[],"c2":{"p":null,"q":1},"c3":-943312247668277.0000,"c4":false,"c5":"2026-03-03","c6":"ab","c7":[1,1],"c8":{"p":"x","q":2},"c9":165494940436338.0000,"c10":true,"c11":"2026-03-09","c12":null,"c13":{"k":9},"c14":2,"c15":[1],"_batch":1}
    {"key":"b","c0":"a longer text than the others","c1":[],"c2":{"p":null,"q":5},"c3":-814813335588821.0000,"c4":false,"c5":"2026-03-04","c6":"é","c7":[0,0,null],"c8":{"p":"y","q":9},"c9":741620787958608.0000,"c10":true,"c11":"2026-03-09","c12":null,"c13":null,"c14":2,"c15":[0,0,null],"_batch":1}
    {"key":"c","c0":"","c1":[],"c2":{"p":null,"q":5},"c3":-852471218617380.0000,"c4":true,"c5":"2026-03-03","c6":"é","c7":[1],"c8":{"p":"x","q":3},"c9":423719946543158.0000,"c10":true,"c11":"2026-03-09","c12":null,"c13":{"k":1},"c14":2,"c15":[1],"_batch":1}
- files:
    events/03.json: |
      {"key":"b","n":null,"text":"ab","a":[0,null],"s":{"p":"y","q":8},"m":null,"wide":662369684826257,"flag":false,"day":"2026-03-07"}
      {"key":"c","n":3,"text":"a","a":[0],"s":{"p":"y","q":1},"m":{"k":6},"wide":-647685423501837,"flag":true,"day":"2026-03-07"}
      {"key":"c","n":1,"text":"é","a":[2,null,null],"s":{"p":"x","q":1},"m":{"k":3},"wide":-963731096308285,"flag":false,"day":"2026-03-07"}
      {"key":"b","n":1,"text":"a","a":[],"s":{"p":"y","q":4},"m":null,"wide":-53011614040614,"flag":true,"day":"2026-03-02"}
      {"key":"c","n":2,"text":"a longer text than the others","a":[2,0,-1],"s":null,"m":{"k":6},"wide":711116234917040,"flag":true,"day":"2026-03-06"}
      {"key":"a","n":2,"text":"ab","a":[0,1,1],"s":{"p":"x","q":null},"m":null,"wide":271343940189977,"flag":null,"day":"2026-03-06"}
      {"key":"a","n":null,"text":"","a":[-1,null],"s":null,"m":{"k":9},"wide":505231806715315,"flag":true,"day":null}
      {"key":"c","n":1,"text":"ab","a":[],"s":{"p":"y","q":2},"m":{"k":7},"wide":577207100654469,"flag":true,"day":null}
  batches:
  - |
    {"key":"a","c0":"","c1":[],"c2":{"p":null,"q":1},"c3":-943312247668277.0000,"c4":false,"c5":"2026-03-03","c6":"ab","c7":[1,1],"c8":{"p":"x","q":2},"c9":505231806715315.0000,"c10":true,"c11":"2026-03-09","c12":null,"c13":{"k":9},"c14":2,"c15":[-1,null],"_batch":2}
    {"key":"b","c0":"a","c1":[],"c2":{"p":null,"q":5},"c3":-814813335588821.0000,"c4":false,"c5":"2026-03-02","c6":"é","c7":[0,0,null],"c8":{"p":"y","q":9},"c9":741620787958608.0000,"c10":true,"c11":"2026-03-09","c12":null,"c13":null,"c14":2,"c15":[],"_batch":2}
    {"key":"c","c0":"","c1":[],"c2":{"p":null,"q":5},"c3":-963731096308285.0000,"c4":false,"c5":"2026-03-03","c6":"é","c7":[2,0,-1],"c8":{"p":"y","q":2},"c9":711116234917040.0000,"c10":true,"c11":"2026-03-09","c12":"a","c13":{"k":7},"c14":1,"c15":[1],"_batch":2}
