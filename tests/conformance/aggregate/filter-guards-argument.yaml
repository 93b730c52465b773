about: FILTER keeps a row from an argument that would fail, and compute can use keys.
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
          - upper(key) AS k
          - n > 0
          compute:
          - sum(10 div n) FILTER (WHERE n <> 0) AS tens
          - concat(upper(key), count(*)) AS label
          - transform(collect_list(n), n -> n + count(*)) AS shifted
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
      {"key":"b","t":116,"n":-1,"big":-17229625603045878,"f":4.75,"x":-5.011,"d":9.62,"wide":78361.8801058,"tiny":-0.044288286,"text":"1"}
      {"key":"a","t":102,"n":1,"big":-96576359606515524,"f":-2.5,"x":-4.706,"d":-1.7,"wide":97502.10377,"tiny":null,"text":"3"}
      {"key":"b","t":118,"n":3,"big":2066214596843914,"f":-3.375,"x":8.808,"d":85.92,"wide":null,"tiny":-0.595014921,"text":"9"}
      {"key":"c","t":96,"n":6,"big":36978150706879101,"f":5.0,"x":null,"d":null,"wide":53135.4748457,"tiny":-0.004233623,"text":null}
      {"key":"b","t":97,"n":2,"big":-15571889317791642,"f":3.375,"x":-2.079,"d":56.84,"wide":-90.0382091,"tiny":-0.631576828,"text":"5"}
      {"key":"b","t":127,"n":8,"big":75268651080377989,"f":0.125,"x":-1.324,"d":null,"wide":12986.9459508,"tiny":0.840623655,"text":"18"}
      {"key":"b","t":123,"n":6,"big":33810506643762310,"f":4.5,"x":null,"d":-85.48,"wide":-18096.1797023,"tiny":0.297072672,"text":"5"}
      {"key":"b","t":121,"n":7,"big":69307305848996014,"f":3.375,"x":-7.34,"d":null,"wide":null,"tiny":0.311851723,"text":"11"}
      {"key":"c","t":116,"n":3,"big":-40107400414454089,"f":-2.0,"x":-7.917,"d":-77.89,"wide":26263.6730619,"tiny":null,"text":"1"}
    events/02.json: |
      {"key":"c","t":null,"n":-1,"big":null,"f":null,"x":-0.038,"d":-46.33,"wide":6297.7291857,"tiny":0.14893544,"text":null}
      {"key":"c","t":null,"n":null,"big":50598973561071082,"f":2.375,"x":null,"d":-96.53,"wide":-35435.6107951,"tiny":null,"text":"9"}
      {"key":"c","t":94,"n":2,"big":-84239888006308146,"f":1.25,"x":8.273,"d":23.8,"wide":-91204.2481312,"tiny":0.70943107,"text":"29"}
      {"key":"b","t":109,"n":-1,"big":-80536969367107530,"f":1.125,"x":1.527,"d":-20.08,"wide":-95514.7001255,"tiny":null,"text":null}
      {"key":"b","t":115,"n":-4,"big":11140881051525672,"f":-4.0,"x":-1.399,"d":10.66,"wide":-6597.2294158,"tiny":-0.128847122,"text":"1"}
      {"key":"a","t":105,"n":null,"big":-63165764381894929,"f":2.375,"x":null,"d":-29.12,"wide":-24621.2785999,"tiny":-0.583882104,"text":"17"}
      {"key":"b","t":98,"n":-1,"big":69353719173517552,"f":3.5,"x":1.948,"d":null,"wide":2605.6097321,"tiny":-0.459181745,"text":null}
      {"key":"c","t":null,"n":-5,"big":-33256015586571015,"f":null,"x":7.449,"d":null,"wide":null,"tiny":-0.422863601,"text":"13"}
      {"key":"b","t":119,"n":9,"big":-61905208335537736,"f":null,"x":3.233,"d":-29.42,"wide":31812.7121088,"tiny":-0.503158003,"text":"12"}
  batches:
  - |
    {"k":"A","(n > 0)":true,"tens":10,"label":"A1","shifted":[2],"_batch":0}
    {"k":"B","(n > 0)":false,"tens":-10,"label":"B1","shifted":[0],"_batch":0}
    {"k":"B","(n > 0)":true,"tens":11,"label":"B5","shifted":[8,7,13,11,12],"_batch":0}
    {"k":"C","(n > 0)":true,"tens":4,"label":"C2","shifted":[8,5],"_batch":0}
  - |
    {"k":"A","(n > 0)":null,"tens":null,"label":"A1","shifted":[],"_batch":1}
    {"k":"B","(n > 0)":false,"tens":-32,"label":"B4","shifted":[3,3,0,3],"_batch":1}
    {"k":"B","(n > 0)":true,"tens":12,"label":"B6","shifted":[9,8,14,12,13,15],"_batch":1}
    {"k":"C","(n > 0)":false,"tens":-12,"label":"C2","shifted":[1,-3],"_batch":1}
    {"k":"C","(n > 0)":null,"tens":null,"label":"C1","shifted":[],"_batch":1}
    {"k":"C","(n > 0)":true,"tens":9,"label":"C3","shifted":[9,6,5],"_batch":1}
- files:
    events/03.json: |
      {"key":"a","t":101,"n":-1,"big":-36822243398849446,"f":-4.375,"x":1.954,"d":null,"wide":47664.6990169,"tiny":0.258911172,"text":"19"}
      {"key":"c","t":121,"n":-1,"big":97244018009956880,"f":null,"x":4.747,"d":79.41,"wide":17024.7161498,"tiny":0.948256839,"text":"2"}
      {"key":"a","t":112,"n":-4,"big":13457701827273898,"f":4.75,"x":null,"d":88.38,"wide":86041.7326395,"tiny":0.477221425,"text":"21"}
      {"key":"c","t":93,"n":-2,"big":41091669086654880,"f":-4.375,"x":5.853,"d":null,"wide":56171.9903909,"tiny":-0.479446303,"text":"6"}
      {"key":"b","t":95,"n":null,"big":93210733692423056,"f":null,"x":null,"d":27.9,"wide":-73320.1878001,"tiny":0.175107443,"text":"21"}
      {"key":"c","t":117,"n":-3,"big":72558704147719143,"f":1.375,"x":-6.939,"d":-27.62,"wide":-87933.6313966,"tiny":-0.605773805,"text":"15"}
      {"key":"a","t":110,"n":4,"big":null,"f":-4.875,"x":8.637,"d":48.96,"wide":47799.5940501,"tiny":0.2902155,"text":null}
      {"key":"c","t":null,"n":null,"big":80934964680165513,"f":-1.0,"x":-7.593,"d":-93.99,"wide":-70972.5509639,"tiny":0.924045051,"text":"29"}
      {"key":"a","t":96,"n":8,"big":-5842786530342807,"f":0.625,"x":-2.367,"d":-25.88,"wide":null,"tiny":0.133738932,"text":"27"}
  batches:
  - |
    {"k":"A","(n > 0)":false,"tens":-12,"label":"A2","shifted":[1,-2],"_batch":2}
    {"k":"A","(n > 0)":true,"tens":13,"label":"A3","shifted":[4,7,11],"_batch":2}
    {"k":"B","(n > 0)":null,"tens":null,"label":"B1","shifted":[],"_batch":2}
    {"k":"C","(n > 0)":false,"tens":-30,"label":"C5","shifted":[4,0,4,3,2],"_batch":2}
    {"k":"C","(n > 0)":null,"tens":null,"label":"C2","shifted":[],"_batch":2}
