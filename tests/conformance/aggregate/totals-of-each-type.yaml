about: The types and values of sum and avg.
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
          - sum(t) AS c0
          - sum(big) AS c1
          - sum(f) AS c2
          - sum(d) AS c3
          - sum(wide) AS c4
          - sum(tiny) AS c5
          - sum(text) AS c6
          - sum(NULL) AS c7
          - concat(typeof(sum(n * INTERVAL '1' MINUTE)), ' ', coalesce(CAST(sum(n * INTERVAL '1' MINUTE) AS STRING), 'null')) AS c8
          - concat(typeof(sum(n * INTERVAL '1' MONTH)), ' ', coalesce(CAST(sum(n * INTERVAL '1' MONTH) AS STRING), 'null')) AS c9
          - avg(t) AS c10
          - avg(big) AS c11
          - avg(f) AS c12
          - avg(d) AS c13
          - avg(wide) AS c14
          - avg(tiny) AS c15
          - avg(text) AS c16
          - avg(NULL) AS c17
          - concat(typeof(avg(n * INTERVAL '1' MINUTE)), ' ', coalesce(CAST(avg(n * INTERVAL '1' MINUTE) AS STRING), 'null')) AS c18
          - concat(typeof(avg(n * INTERVAL '1' MONTH)), ' ', coalesce(CAST(avg(n * INTERVAL '1' MONTH) AS STRING), 'null')) AS c19
          - concat_ws(' ', typeof(sum(t)), typeof(sum(big)), typeof(sum(f)), typeof(sum(d)), typeof(sum(wide)), typeof(sum(tiny)), typeof(sum(text)), typeof(sum(NULL)), typeof(sum(n * INTERVAL '1' MINUTE)),
            typeof(sum(n * INTERVAL '1' MONTH)), typeof(avg(t)), typeof(avg(big)), typeof(avg(f)), typeof(avg(d)), typeof(avg(wide)), typeof(avg(tiny)), typeof(avg(text)), typeof(avg(NULL)), typeof(avg(n
            * INTERVAL '1' MINUTE)), typeof(avg(n * INTERVAL '1' MONTH))) AS types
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
      {"key":"b","t":99,"n":null,"big":-72868861088264149,"f":-4.125,"x":null,"d":-16.2,"wide":null,"tiny":0.130907388,"text":"21"}
      {"key":"a","t":126,"n":-5,"big":60447729131902896,"f":-0.375,"x":0.732,"d":11.93,"wide":-79388.8575113,"tiny":null,"text":null}
      {"key":"a","t":103,"n":3,"big":34200601019675375,"f":2.25,"x":null,"d":null,"wide":-39950.1762909,"tiny":-0.31304862,"text":"20"}
      {"key":"a","t":122,"n":7,"big":40934021477223394,"f":-3.875,"x":1.314,"d":-36.88,"wide":18873.975421,"tiny":-0.087589337,"text":"9"}
      {"key":"c","t":null,"n":6,"big":-17970924505824400,"f":null,"x":null,"d":null,"wide":null,"tiny":-0.504770333,"text":"28"}
      {"key":"a","t":118,"n":-1,"big":24089416950764249,"f":-0.625,"x":8.756,"d":-23.67,"wide":null,"tiny":null,"text":"27"}
    events/02.json: |
      {"key":"b","t":null,"n":1,"big":63236745874025207,"f":-3.0,"x":0.279,"d":null,"wide":79906.6020116,"tiny":0.749026368,"text":"13"}
      {"key":"b","t":96,"n":null,"big":null,"f":0.375,"x":-7.157,"d":7.25,"wide":null,"tiny":-0.584094634,"text":"21"}
      {"key":"b","t":113,"n":-4,"big":38464460519708119,"f":null,"x":4.494,"d":-4.23,"wide":3266.9037925,"tiny":0.904041894,"text":"23"}
      {"key":"a","t":123,"n":5,"big":49417721461240328,"f":-2.375,"x":-4.99,"d":0.53,"wide":22645.6445627,"tiny":null,"text":"8"}
      {"key":"c","t":null,"n":2,"big":36113931491473723,"f":4.625,"x":-0.95,"d":96.63,"wide":-27072.8229276,"tiny":null,"text":"7"}
      {"key":"c","t":90,"n":5,"big":-75564266138476801,"f":-3.125,"x":5.081,"d":null,"wide":57827.0862041,"tiny":0.601647138,"text":"13"}
  batches:
  - |
    {"key":"a","c0":469,"c1":159671768579565914,"c2":-2.625,"c3":-48.62,"c4":-100465.0583812000,"c5":-0.400637957000000000000000000000000000,"c6":56.0,"c7":null,"c8":"interval day to second INTERVAL '0 00:04:00' DAY TO SECOND","c9":"interval year to month INTERVAL '0-4' YEAR TO MONTH","c10":117.25,"c11":3.991794214489148E16,"c12":-0.65625,"c13":-16.206667,"c14":-33488.35279373333333,"c15":-0.20031897850000000000000000000000000000,"c16":18.666666666666668,"c17":null,"c18":"interval day to second INTERVAL '0 00:01:00' DAY TO SECOND","c19":"interval year to month INTERVAL '0-1' YEAR TO MONTH","types":"bigint bigint double decimal(18,2) decimal(38,10) decimal(38,36) double double interval day to second interval year to month double double double decimal(12,6) decimal(38,14) decimal(38,38) double double interval day to second interval year to month","_batch":0}
    {"key":"b","c0":99,"c1":-72868861088264149,"c2":-4.125,"c3":-16.20,"c4":null,"c5":0.130907388000000000000000000000000000,"c6":21.0,"c7":null,"c8":"interval day to second null","c9":"interval year to month null","c10":99.0,"c11":-7.2868861088264144E16,"c12":-4.125,"c13":-16.200000,"c14":null,"c15":0.13090738800000000000000000000000000000,"c16":21.0,"c17":null,"c18":"interval day to second null","c19":"interval year to month null","types":"bigint bigint double decimal(18,2) decimal(38,10) decimal(38,36) double double interval day to second interval year to month double double double decimal(12,6) decimal(38,14) decimal(38,38) double double interval day to second interval year to month","_batch":0}
    {"key":"c","c0":null,"c1":-17970924505824400,"c2":null,"c3":null,"c4":null,"c5":-0.504770333000000000000000000000000000,"c6":28.0,"c7":null,"c8":"interval day to second INTERVAL '0 00:06:00' DAY TO SECOND","c9":"interval year to month INTERVAL '0-6' YEAR TO MONTH","c10":null,"c11":-1.79709245058244E16,"c12":null,"c13":null,"c14":null,"c15":-0.50477033300000000000000000000000000000,"c16":28.0,"c17":null,"c18":"interval day to second INTERVAL '0 00:06:00' DAY TO SECOND","c19":"interval year to month INTERVAL '0-6' YEAR TO MONTH","types":"bigint bigint double decimal(18,2) decimal(38,10) decimal(38,36) double double interval day to second interval year to month double double double decimal(12,6) decimal(38,14) decimal(38,38) double double interval day to second interval year to month","_batch":0}
  - |
    {"key":"a","c0":592,"c1":209089490040806242,"c2":-5.0,"c3":-48.09,"c4":-77819.4138185000,"c5":-0.400637957000000000000000000000000000,"c6":64.0,"c7":null,"c8":"interval day to second INTERVAL '0 00:09:00' DAY TO SECOND","c9":"interval year to month INTERVAL '0-9' YEAR TO MONTH","c10":118.4,"c11":4.1817898008161248E16,"c12":-1.0,"c13":-12.022500,"c14":-19454.85345462500000,"c15":-0.20031897850000000000000000000000000000,"c16":16.0,"c17":null,"c18":"interval day to second INTERVAL '0 00:01:48' DAY TO SECOND","c19":"interval year to month INTERVAL '0-2' YEAR TO MONTH","types":"bigint bigint double decimal(18,2) decimal(38,10) decimal(38,36) double double interval day to second interval year to month double double double decimal(12,6) decimal(38,14) decimal(38,38) double double interval day to second interval year to month","_batch":1}
    {"key":"b","c0":308,"c1":28832345305469177,"c2":-6.75,"c3":-13.18,"c4":83173.5058041000,"c5":1.199881016000000000000000000000000000,"c6":78.0,"c7":null,"c8":"interval day to second INTERVAL '-0 00:03:00' DAY TO SECOND","c9":"interval year to month INTERVAL '-0-3' YEAR TO MONTH","c10":102.66666666666667,"c11":9.610781768489728E15,"c12":-2.25,"c13":-4.393333,"c14":41586.75290205000000,"c15":0.29997025400000000000000000000000000000,"c16":19.5,"c17":null,"c18":"interval day to second INTERVAL '-0 00:01:30' DAY TO SECOND","c19":"interval year to month INTERVAL '-0-2' YEAR TO MONTH","types":"bigint bigint double decimal(18,2) decimal(38,10) decimal(38,36) double double interval day to second interval year to month double double double decimal(12,6) decimal(38,14) decimal(38,38) double double interval day to second interval year to month","_batch":1}
    {"key":"c","c0":90,"c1":-57421259152827478,"c2":1.5,"c3":96.63,"c4":30754.2632765000,"c5":0.096876805000000000000000000000000000,"c6":48.0,"c7":null,"c8":"interval day to second INTERVAL '0 00:13:00' DAY TO SECOND","c9":"interval year to month INTERVAL '1-1' YEAR TO MONTH","c10":90.0,"c11":-1.914041971760916E16,"c12":0.75,"c13":96.630000,"c14":15377.13163825000000,"c15":0.04843840250000000000000000000000000000,"c16":16.0,"c17":null,"c18":"interval day to second INTERVAL '0 00:04:20' DAY TO SECOND","c19":"interval year to month INTERVAL '0-4' YEAR TO MONTH","types":"bigint bigint double decimal(18,2) decimal(38,10) decimal(38,36) double double interval day to second interval year to month double double double decimal(12,6) decimal(38,14) decimal(38,38) double double interval day to second interval year to month","_batch":1}
- files:
    events/03.json: |
      {"key":"c","t":95,"n":-3,"big":-56433780071370487,"f":2.375,"x":-6.369,"d":95.1,"wide":-29918.4975685,"tiny":null,"text":"24"}
      {"key":"c","t":98,"n":null,"big":null,"f":-1.625,"x":-4.67,"d":-47.65,"wide":-73785.2646993,"tiny":-0.292431952,"text":"19"}
      {"key":"c","t":116,"n":9,"big":-56236140690428330,"f":-4.75,"x":4.977,"d":null,"wide":-71688.2057883,"tiny":null,"text":"22"}
      {"key":"c","t":120,"n":-4,"big":null,"f":-4.375,"x":0.139,"d":51.48,"wide":-11350.3212845,"tiny":0.011106262,"text":"23"}
      {"key":"c","t":124,"n":3,"big":50804916175106427,"f":-0.875,"x":7.07,"d":-10.39,"wide":-21527.1242825,"tiny":0.342310894,"text":"7"}
      {"key":"a","t":99,"n":5,"big":-27046634083826300,"f":2.375,"x":8.145,"d":-2.52,"wide":null,"tiny":-0.136956364,"text":"11"}
  batches:
  - |
    {"key":"a","c0":691,"c1":182042855956979942,"c2":-2.625,"c3":-50.61,"c4":-77819.4138185000,"c5":-0.537594321000000000000000000000000000,"c6":75.0,"c7":null,"c8":"interval day to second INTERVAL '0 00:14:00' DAY TO SECOND","c9":"interval year to month INTERVAL '1-2' YEAR TO MONTH","c10":115.16666666666667,"c11":3.0340475992829988E16,"c12":-0.4375,"c13":-10.122000,"c14":-19454.85345462500000,"c15":-0.17919810700000000000000000000000000000,"c16":15.0,"c17":null,"c18":"interval day to second INTERVAL '0 00:02:20' DAY TO SECOND","c19":"interval year to month INTERVAL '0-2' YEAR TO MONTH","types":"bigint bigint double decimal(18,2) decimal(38,10) decimal(38,36) double double interval day to second interval year to month double double double decimal(12,6) decimal(38,14) decimal(38,38) double double interval day to second interval year to month","_batch":2}
    {"key":"c","c0":643,"c1":-119286263739519868,"c2":-7.75,"c3":185.17,"c4":-177515.1503466000,"c5":0.157862009000000000000000000000000000,"c6":143.0,"c7":null,"c8":"interval day to second INTERVAL '0 00:18:00' DAY TO SECOND","c9":"interval year to month INTERVAL '1-6' YEAR TO MONTH","c10":107.16666666666667,"c11":-1.9881043956586644E16,"c12":-1.1071428571428572,"c13":37.034000,"c14":-25359.30719237142857,"c15":0.03157240180000000000000000000000000000,"c16":17.875,"c17":null,"c18":"interval day to second INTERVAL '0 00:02:34.285714' DAY TO SECOND","c19":"interval year to month INTERVAL '0-3' YEAR TO MONTH","types":"bigint bigint double decimal(18,2) decimal(38,10) decimal(38,36) double double interval day to second interval year to month double double double decimal(12,6) decimal(38,14) decimal(38,38) double double interval day to second interval year to month","_batch":2}
