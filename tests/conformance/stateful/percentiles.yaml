about: Exact and approximate percentiles, which agree on few values, and spreads.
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
          - key
          compute:
          - percentile(n, 0.25) AS c0
          - percentile(d, array(0, 0.5, 0.9, 1)) AS c1
          - percentile(x, 0.5, t) AS c2
          - median(d) AS c3
          - median(f) AS c4
          - median(text) AS c5
          - approx_percentile(n, 0.5) AS c6
          - percentile_approx(d, array(0.0, 0.3, 0.75, 1.0)) AS c7
          - approx_percentile(f, 0.9, 100) AS c8
          - approx_percentile(text, 0.5) AS c9
          - approx_percentile(date_add(DATE '2026-01-01', n), 0.5) AS c10
          - stddev_pop(d) AS c11
          - std(text) AS c12
          - variance(f) AS c13
          - var_samp(big) AS c14
          - CAST(median(n * INTERVAL '1' MINUTE) AS STRING) AS c15
          - concat_ws(' ', typeof(percentile(n, 0.25)), typeof(percentile(d, array(0, 0.5, 0.9, 1))), typeof(percentile(x, 0.5, t)), typeof(median(d)), typeof(median(f)), typeof(median(text)), typeof(approx_percentile(n,
            0.5)), typeof(percentile_approx(d, array(0.0, 0.3, 0.75, 1.0))), typeof(approx_percentile(f, 0.9, 100)), typeof(approx_percentile(text, 0.5)), typeof(approx_percentile(date_add(DATE '2026-01-01',
            n), 0.5)), typeof(stddev_pop(d)), typeof(std(text)), typeof(variance(f)), typeof(var_samp(big)), typeof(CAST(median(n * INTERVAL '1' MINUTE) AS STRING))) AS types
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
      {"key":"b","t":null,"n":null,"big":32202849551924409,"f":-4.75,"x":0.314,"d":null,"wide":83709.6300548,"tiny":null,"text":null}
      {"key":"a","t":107,"n":8,"big":94836135826057833,"f":-0.875,"x":0.659,"d":-1.07,"wide":-44187.5397302,"tiny":-0.633311936,"text":"9"}
      {"key":"c","t":95,"n":-4,"big":-80797363473106197,"f":-3.125,"x":-2.895,"d":84.48,"wide":-74155.0400209,"tiny":null,"text":"6"}
      {"key":"a","t":102,"n":5,"big":-40661566095066558,"f":3.0,"x":-4.131,"d":null,"wide":-96313.2206603,"tiny":0.956103253,"text":"8"}
      {"key":"a","t":117,"n":3,"big":-11287577173939275,"f":-1.375,"x":5.981,"d":26.92,"wide":null,"tiny":null,"text":"24"}
      {"key":"b","t":null,"n":5,"big":45828114966745353,"f":-0.5,"x":null,"d":-62.3,"wide":-99275.4574668,"tiny":-0.342147664,"text":"11"}
      {"key":"b","t":103,"n":-5,"big":36806708876532234,"f":-1.875,"x":null,"d":null,"wide":17360.1464058,"tiny":-0.400707881,"text":"3"}
      {"key":"c","t":99,"n":6,"big":12270477744413798,"f":null,"x":4.035,"d":-90.33,"wide":78388.4711757,"tiny":0.467704247,"text":"5"}
      {"key":"c","t":126,"n":null,"big":68344269772070057,"f":null,"x":-8.246,"d":90.98,"wide":null,"tiny":-0.962318649,"text":"8"}
    events/02.json: |
      {"key":"a","t":119,"n":6,"big":null,"f":null,"x":4.262,"d":-84.26,"wide":45867.0076079,"tiny":0.479657183,"text":"16"}
      {"key":"a","t":120,"n":-1,"big":82390118201557599,"f":-3.875,"x":-3.028,"d":38.19,"wide":-73311.7982559,"tiny":-0.028403904,"text":"4"}
      {"key":"c","t":121,"n":3,"big":34413108063310026,"f":null,"x":8.606,"d":-95.53,"wide":63979.53854,"tiny":-0.101098061,"text":"7"}
      {"key":"a","t":94,"n":-3,"big":-61779191862807537,"f":5.0,"x":6.964,"d":-53.19,"wide":null,"tiny":-0.992819057,"text":"15"}
      {"key":"c","t":99,"n":1,"big":null,"f":0.375,"x":-6.839,"d":42.18,"wide":-42033.4082049,"tiny":-0.214201236,"text":null}
      {"key":"b","t":107,"n":null,"big":90802220607689568,"f":-2.625,"x":-4.217,"d":-61.41,"wide":91233.0529507,"tiny":0.623924535,"text":"30"}
      {"key":"c","t":125,"n":null,"big":18429830797292430,"f":-2.875,"x":null,"d":null,"wide":-5563.1825106,"tiny":-0.404456269,"text":"21"}
      {"key":"c","t":105,"n":3,"big":-51769702889983448,"f":-3.875,"x":7.307,"d":-55.44,"wide":99295.0227249,"tiny":null,"text":null}
      {"key":"c","t":95,"n":0,"big":-41736580044916750,"f":1.5,"x":4.425,"d":-45.49,"wide":-370.8209432,"tiny":-0.279709531,"text":"17"}
  batches:
  - |
    {"key":"a","c0":4.0,"c1":[-1.07,12.925,24.121000000000002,26.92],"c2":0.659,"c3":12.925,"c4":-0.875,"c5":9.0,"c6":5,"c7":[-1.07,-1.07,26.92,26.92],"c8":3.0,"c9":9.0,"c10":"2026-01-06","c11":13.995000000000001,"c12":8.962886439832502,"c13":5.734375,"c14":5.0807834853250243E33,"c15":"INTERVAL '0 00:05:00' DAY TO SECOND","types":"double array<double> double double double double int array<decimal(8,2)> float double date double double double double string","_batch":0}
    {"key":"b","c0":-2.5,"c1":[-62.3,-62.3,-62.3,-62.3],"c2":null,"c3":-62.3,"c4":-1.875,"c5":7.0,"c6":-5,"c7":[-62.30,-62.30,-62.30,-62.30],"c8":-0.5,"c9":3.0,"c10":"2025-12-27","c11":0.0,"c12":5.656854249492381,"c13":4.703125,"c14":4.803819102493809E31,"c15":"INTERVAL '0 00:00:00' DAY TO SECOND","types":"double array<double> double double double double int array<decimal(8,2)> float double date double double double double string","_batch":0}
    {"key":"c","c0":-1.5,"c1":[-90.33,84.48,89.68,90.98],"c2":-2.895,"c3":84.48,"c4":-3.125,"c5":6.0,"c6":-4,"c7":[-90.33,-90.33,90.98,90.98],"c8":-3.125,"c9":6.0,"c10":"2025-12-28","c11":83.98022399483239,"c12":1.5275252316519465,"c13":null,"c14":5.674853331381503E33,"c15":"INTERVAL '0 00:01:00' DAY TO SECOND","types":"double array<double> double double double double int array<decimal(8,2)> float double date double double double double string","_batch":0}
  - |
    {"key":"a","c0":0.0,"c1":[-84.26,-1.07,33.682,38.19],"c2":4.262,"c3":-1.07,"c4":-0.875,"c5":12.0,"c6":3,"c7":[-84.26,-53.19,26.92,38.19],"c8":5.0,"c9":9.0,"c10":"2026-01-04","c11":46.97962426414242,"c12":7.146094504459528,"c13":12.7421875,"c14":5.1432669994620597E33,"c15":"INTERVAL '0 00:04:00' DAY TO SECOND","types":"double array<double> double double double double int array<decimal(8,2)> float double date double double double double string","_batch":1}
    {"key":"b","c0":-2.5,"c1":[-62.3,-61.855,-61.498999999999995,-61.41],"c2":-4.217,"c3":-61.855,"c4":-2.25,"c5":11.0,"c6":-5,"c7":[-62.30,-62.30,-61.41,-61.41],"c8":-0.5,"c9":11.0,"c10":"2025-12-27","c11":0.4450000000000003,"c12":13.868429375143148,"c13":3.1510416666666665,"c14":7.216917416327698E32,"c15":"INTERVAL '0 00:00:00' DAY TO SECOND","types":"double array<double> double double double double int array<decimal(8,2)> float double date double double double double string","_batch":1}
    {"key":"c","c0":0.25,"c1":[-95.53,-45.49,87.08000000000001,90.98],"c2":4.035,"c3":-45.49,"c4":-2.875,"c5":7.5,"c6":1,"c7":[-95.53,-55.44,84.48,90.98],"c8":1.5,"c9":7.0,"c10":"2026-01-02","c11":74.58332204005539,"c12":6.65331997326648,"c13":5.659375,"c14":2.8428901535371934E33,"c15":"INTERVAL '0 00:02:00' DAY TO SECOND","types":"double array<double> double double double double int array<decimal(8,2)> float double date double double double double string","_batch":1}
- files:
    events/03.json: |
      {"key":"a","t":95,"n":-2,"big":28509933985635077,"f":-0.125,"x":null,"d":-92.62,"wide":79139.3038694,"tiny":null,"text":"13"}
      {"key":"c","t":119,"n":-2,"big":null,"f":-3.375,"x":3.991,"d":52.43,"wide":null,"tiny":0.564597236,"text":null}
      {"key":"c","t":109,"n":5,"big":26080764866722106,"f":null,"x":-3.594,"d":-61.04,"wide":null,"tiny":0.074952637,"text":"9"}
      {"key":"c","t":105,"n":-2,"big":null,"f":-2.0,"x":3.14,"d":-48.06,"wide":85032.1656022,"tiny":-0.931805153,"text":"14"}
      {"key":"b","t":null,"n":-1,"big":-80563917902465587,"f":-1.875,"x":5.76,"d":-55.15,"wide":-41013.4298965,"tiny":null,"text":"8"}
      {"key":"c","t":93,"n":-3,"big":null,"f":null,"x":null,"d":-21.12,"wide":76716.7274866,"tiny":0.995059611,"text":null}
      {"key":"c","t":123,"n":-5,"big":9129615958758371,"f":0.25,"x":null,"d":-83.01,"wide":77034.5317181,"tiny":0.517609927,"text":"25"}
      {"key":"b","t":null,"n":null,"big":-44363988162980740,"f":null,"x":-1.606,"d":null,"wide":null,"tiny":0.840153442,"text":null}
      {"key":"c","t":111,"n":0,"big":-87437316793545378,"f":0.0,"x":-3.647,"d":18.92,"wide":null,"tiny":null,"text":"23"}
  batches:
  - |
    {"key":"a","c0":-1.5,"c1":[-92.62,-27.13,32.555,38.19],"c2":4.262,"c3":-27.13,"c4":-0.5,"c5":13.0,"c6":3,"c7":[-92.62,-84.26,26.92,38.19],"c8":5.0,"c9":13.0,"c10":"2026-01-04","c11":51.79666765879399,"c12":6.524678426668135,"c13":10.235416666666667,"c14":4.15627479517821E33,"c15":"INTERVAL '0 00:03:00' DAY TO SECOND","types":"double array<double> double double double double int array<decimal(8,2)> float double date double double double double string","_batch":2}
    {"key":"b","c0":-3.0,"c1":[-62.3,-61.41,-56.402,-55.15],"c2":-4.217,"c3":-61.41,"c4":-1.875,"c5":9.5,"c6":-1,"c7":[-62.30,-62.30,-55.15,-55.15],"c8":-0.5,"c9":8.0,"c10":"2025-12-31","c11":3.181582415507519,"c12":11.803954139750516,"c13":2.4265625,"c14":4.021997508065937E33,"c15":"INTERVAL '-0 00:01:00' DAY TO SECOND","types":"double array<double> double double double double int array<decimal(8,2)> float double date double double double double string","_batch":2}
    {"key":"c","c0":-2.25,"c1":[-95.53,-45.49,78.07000000000002,90.98],"c2":3.14,"c3":-45.49,"c4":-2.0,"c5":11.5,"c6":0,"c7":[-95.53,-61.04,42.18,90.98],"c8":1.5,"c9":9.0,"c10":"2026-01-01","c11":63.65494208677757,"c12":7.54615428178118,"c13":3.96875,"c14":2.759807428288261E33,"c15":"INTERVAL '0 00:00:00' DAY TO SECOND","types":"double array<double> double double double double int array<decimal(8,2)> float double date double double double double string","_batch":2}
