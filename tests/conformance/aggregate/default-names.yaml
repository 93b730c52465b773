about: The names of keys and aggregates without AS.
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
      - aggregate:
          by:
          - upper(key)
          - n % 2
          compute:
          - count(*)
          - count(n, x)
          - sum(n)
          - mean(d)
          - MAX(text)
          - sum(n) + 1
          - sum(n) FILTER (WHERE x > 0)
          - first(n)
          - last(n, true)
          - any_value(n)
          - stddev(n)
          - every(n > 0)
          - count_if(n > 0)
          - approx_count_distinct(n)
          - percentile(n, 0.5)
          - median(n)
          - approx_percentile(n, 0.5)
          - percentile_approx(n, 0.5, 100)
          - array_agg(n)
          - collect_list(t)
          - max_by(n, big)
          - first_value(x) IGNORE NULLS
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
      {"key":"b","t":106,"n":8,"big":null,"f":-0.25,"x":4.911,"d":-34.1,"wide":-27628.311837,"tiny":null,"text":null}
      {"key":"b","t":94,"n":2,"big":-53683573791988147,"f":-3.375,"x":null,"d":-79.91,"wide":41954.2342009,"tiny":-0.531607402,"text":"20"}
      {"key":"a","t":124,"n":5,"big":-15323060639592265,"f":-0.75,"x":null,"d":-50.01,"wide":-69335.5600814,"tiny":0.156561512,"text":"13"}
      {"key":"a","t":122,"n":5,"big":33714596862126258,"f":null,"x":6.891,"d":-10.24,"wide":75376.4365519,"tiny":-0.899217677,"text":"27"}
      {"key":"a","t":113,"n":-3,"big":91602755022641292,"f":-3.375,"x":3.775,"d":-91.58,"wide":-91166.6941584,"tiny":-0.923528007,"text":"30"}
  batches:
  - |
    {"upper(key)":"A","(n % 2)":-1,"count(1)":1,"count(n, x)":1,"sum(n)":-3,"mean(d)":-91.580000,"max(text)":"30","(sum(n) + 1)":-2,"sum(n) FILTER (WHERE (x > 0))":-3,"first(n)":-3,"last(n)":-3,"any_value(n)":-3,"stddev(n)":null,"every((n > 0))":false,"count_if((n > 0))":0,"approx_count_distinct(n)":1,"percentile(n, 0.5, 1)":-3.0,"median(n)":-3.0,"approx_percentile(n, 0.5, 10000)":-3,"percentile_approx(n, 0.5, 100)":-3,"collect_list(n)":[-3],"collect_list(t)":[113],"max_by(n, big)":-3,"first(x)":3.775,"_batch":0}
    {"upper(key)":"A","(n % 2)":1,"count(1)":2,"count(n, x)":1,"sum(n)":10,"mean(d)":-30.125000,"max(text)":"27","(sum(n) + 1)":11,"sum(n) FILTER (WHERE (x > 0))":5,"first(n)":5,"last(n)":5,"any_value(n)":5,"stddev(n)":0.0,"every((n > 0))":true,"count_if((n > 0))":2,"approx_count_distinct(n)":1,"percentile(n, 0.5, 1)":5.0,"median(n)":5.0,"approx_percentile(n, 0.5, 10000)":5,"percentile_approx(n, 0.5, 100)":5,"collect_list(n)":[5,5],"collect_list(t)":[124,122],"max_by(n, big)":5,"first(x)":6.891,"_batch":0}
    {"upper(key)":"B","(n % 2)":0,"count(1)":2,"count(n, x)":1,"sum(n)":10,"mean(d)":-57.005000,"max(text)":"20","(sum(n) + 1)":11,"sum(n) FILTER (WHERE (x > 0))":8,"first(n)":8,"last(n)":2,"any_value(n)":8,"stddev(n)":4.242640687119285,"every((n > 0))":true,"count_if((n > 0))":2,"approx_count_distinct(n)":2,"percentile(n, 0.5, 1)":5.0,"median(n)":5.0,"approx_percentile(n, 0.5, 10000)":2,"percentile_approx(n, 0.5, 100)":2,"collect_list(n)":[8,2],"collect_list(t)":[106,94],"max_by(n, big)":2,"first(x)":4.911,"_batch":0}
