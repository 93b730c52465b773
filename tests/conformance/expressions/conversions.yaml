schema: id INT, t TINYINT, j INT, big BIGINT, f FLOAT, x DOUBLE, d DECIMAL(10,2), w DECIMAL(38,10), z DECIMAL(38,0), flag BOOLEAN, num STRING, ts TIMESTAMP, ts2 TIMESTAMP, day DATE, bin BINARY, xs ARRAY<INT>,
  ss ARRAY<STRING>, m MAP<STRING, INT>
rows: |
  {"id":0,"t":3,"j":2,"big":1767225600,"f":1.1,"x":2.5,"d":12.35,"w":1234567890123456789012345678.0123456789,"z":99999999999999999999999999999999999999,"flag":true,"num":"42","ts":"2026-03-08T06:59:59.123456Z","ts2":"2026-03-09T06:59:59Z","day":"2026-01-31","bin":"aGk=","xs":[3,1,2],"ss":["b","a","B"],"m":{"a":1,"b":2}}
  {"id":1,"t":-128,"j":-1,"big":-9223372036854775808,"f":-0.0,"x":-0.0,"d":-0.05,"w":-0.0000000005,"z":-1,"flag":false,"num":" -17 ","ts":"1969-12-31T23:59:59.500Z","ts2":"1970-03-31T00:00:00Z","day":"2024-02-29","bin":"","xs":[],"ss":[],"m":{}}
  {"id":2,"t":127,"j":1,"big":9223372036854775807,"f":3.4e+38,"x":1e+300,"d":99999999.99,"w":1.5,"z":12345678901234567890,"flag":true,"num":"1.5e2","ts":"2026-11-01T05:30:00Z","ts2":"2026-10-31T05:30:00Z","day":"1969-12-31","bin":"/wD+","xs":[5,null,5],"ss":["1",null," 2"],"m":{"a":null}}
  {"id":3,"t":0,"j":0,"big":0,"f":"NaN","x":"NaN","d":0,"w":0,"z":0,"flag":false,"num":"abc","ts":"2026-11-01T06:30:00Z","ts2":"2026-11-01T05:45:00Z","day":"2026-03-08","bin":"w6k=","xs":[0],"ss":[""],"m":{"z":26}}
  {"id":4,"t":-1,"j":4,"big":-86401,"f":2.5,"x":-1234.565,"d":-2.5,"w":-9999999999999999999999999999.9999999999,"z":55,"flag":null,"num":"+007","ts":"1883-01-31T12:00:00Z","ts2":"2100-02-28T11:00:00Z","day":"0001-01-01","bin":"AAECAwQFBgc=","xs":[null],"ss":["é","z","é"],"m":{"l":3,",":4}}
  {"id":5,"t":100,"j":-3,"big":9007199254740993,"f":16777217,"x":"Infinity","d":1.0,"w":3.3333333333,"z":-45,"flag":true,"num":"3000000000","ts":"2024-02-29T23:59:59.999999Z","ts2":"2023-02-28T00:00:00Z","day":"2021-01-03","bin":"YWJj","xs":[2147483647,-1,1,1],"ss":["10","9"],"m":{"A":300}}
  {"id":6,"t":null,"j":3,"big":null,"f":-1e-05,"x":null,"d":null,"w":null,"z":7,"flag":false,"num":null,"ts":null,"ts2":"2026-01-01T00:00:00Z","day":null,"bin":null,"xs":null,"ss":null,"m":null}
  {"id":7,"t":5,"j":null,"big":255,"f":null,"x":0.285,"d":150.5,"w":7,"z":null,"flag":null,"num":"12.50","ts":"2026-03-07T07:30:00Z","ts2":null,"day":"2026-11-01","bin":"eA==","xs":[4,2],"ss":["x"],"m":{"aa":0}}
expressions:
- expr: CAST(array(bin) AS STRING)
  type: string
  values: '["[hi]", "[]", "[�\u0000�]", "[é]", "[\u0000\u0001\u0002\u0003\u0004\u0005\u0006\u0007]", "[abc]", "[null]", "[x]"]'
- expr: CAST(array(xs) AS ARRAY<ARRAY<DOUBLE>>)
  type: array<array<double>>
  values: '[[[3.0,1.0,2.0]], [[]], [[5.0,null,5.0]], [[0.0]], [[null]], [[2.147483647E9,-1.0,1.0,1.0]], [null], [[4.0,2.0]]]'
- expr: CAST(big AS BOOLEAN)
  type: boolean
  values: '[true, true, true, false, true, true, null, true]'
- expr: CAST(big AS DOUBLE)
  type: double
  values: '[1.7672256E9, -9.223372036854776E18, 9.223372036854776E18, 0.0, -86401.0, 9.007199254740992E15, null, 255.0]'
- expr: CAST(big AS STRING)
  type: string
  values: '["1767225600", "-9223372036854775808", "9223372036854775807", "0", "-86401", "9007199254740993", null, "255"]'
- expr: CAST(big AS TIMESTAMP)
  type: timestamp
  values: '["2026-01-01T00:00:00.000Z", "-290308-12-21T19:59:05.224192Z", "+294247-01-10T04:00:54.775807Z", "1970-01-01T00:00:00.000Z", "1969-12-30T23:59:59.000Z", "+294247-01-10T04:00:54.775807Z", null,
    "1970-01-01T00:04:15.000Z"]'
- expr: CAST(d AS BIGINT)
  type: bigint
  values: '[12, 0, 99999999, 0, -2, 1, null, 150]'
- expr: CAST(d AS INT)
  type: int
  values: '[12, 0, 99999999, 0, -2, 1, null, 150]'
- expr: CAST(d AS INTERVAL DAY)
  type: interval day
  values: '["INTERVAL ''12'' DAY", "INTERVAL ''-0'' DAY", "INTERVAL ''99999999'' DAY", "INTERVAL ''0'' DAY", "INTERVAL ''-2'' DAY", "INTERVAL ''1'' DAY", null, "INTERVAL ''150'' DAY"]'
- expr: CAST(d AS STRING)
  type: string
  values: '["12.35", "-0.05", "99999999.99", "0.00", "-2.50", "1.00", null, "150.50"]'
- expr: CAST(day - DATE '2026-01-01' AS INT)
  type: int
  values: '[30, -672, -20455, 66, -739616, -1824, null, 304]'
- expr: CAST(f AS DOUBLE)
  type: double
  values: '[1.100000023841858, -0.0, 3.3999999521443642E38, "NaN", 2.5, 1.6777216E7, -9.999999747378752E-6, null]'
- expr: CAST(f AS FLOAT)
  type: float
  values: '[1.1, -0.0, 3.4E38, "NaN", 2.5, 1.6777216E7, -1.0E-5, null]'
- expr: CAST(f AS TINYINT)
  type: tinyint
  values: '[1, 0, {"_error": "CAST_OVERFLOW"}, {"_error": "CAST_OVERFLOW"}, 2, {"_error": "CAST_OVERFLOW"}, 0, null]'
- expr: CAST(flag AS BIGINT)
  type: bigint
  values: '[1, 0, 1, 0, null, 1, 0, null]'
- expr: CAST(flag AS DOUBLE)
  type: double
  values: '[1.0, 0.0, 1.0, 0.0, null, 1.0, 0.0, null]'
- expr: CAST(flag AS INT)
  type: int
  values: '[1, 0, 1, 0, null, 1, 0, null]'
- expr: CAST(j AS INTERVAL MINUTE)
  type: interval minute
  values: '["INTERVAL ''02'' MINUTE", "INTERVAL ''-01'' MINUTE", "INTERVAL ''01'' MINUTE", "INTERVAL ''00'' MINUTE", "INTERVAL ''04'' MINUTE", "INTERVAL ''-03'' MINUTE", "INTERVAL ''03'' MINUTE", null]'
- expr: CAST(m AS STRING)
  type: string
  values: '["{a -> 1, b -> 2}", "{}", "{a -> null}", "{z -> 26}", "{l -> 3, , -> 4}", "{A -> 300}", null, "{aa -> 0}"]'
- expr: CAST(num AS BINARY)
  type: binary
  values: '["NDI=", "IC0xNyA=", "MS41ZTI=", "YWJj", "KzAwNw==", "MzAwMDAwMDAwMA==", null, "MTIuNTA="]'
- expr: CAST(num AS DECIMAL(38,20))
  type: decimal(38,20)
  values: '[42.00000000000000000000, -17.00000000000000000000, 150.00000000000000000000, {"_error": "CAST_INVALID_INPUT"}, 7.00000000000000000000, 3000000000.00000000000000000000, null, 12.50000000000000000000]'
- expr: CAST(num AS FLOAT)
  type: float
  values: '[42.0, -17.0, 150.0, {"_error": "CAST_INVALID_INPUT"}, 7.0, 3.0E9, null, 12.5]'
- expr: CAST(num AS SMALLINT)
  type: smallint
  values: '[42, -17, {"_error": "CAST_INVALID_INPUT"}, {"_error": "CAST_INVALID_INPUT"}, 7, {"_error": "CAST_INVALID_INPUT"}, null, {"_error": "CAST_INVALID_INPUT"}]'
- expr: CAST(num AS STRING)
  type: string
  values: '["42", " -17 ", "1.5e2", "abc", "+007", "3000000000", null, "12.50"]'
- expr: CAST(t AS DECIMAL(5,1))
  type: decimal(5,1)
  values: '[3.0, -128.0, 127.0, 0.0, -1.0, 100.0, null, 5.0]'
- expr: CAST(t AS FLOAT)
  type: float
  values: '[3.0, -128.0, 127.0, 0.0, -1.0, 100.0, null, 5.0]'
- expr: CAST(t AS TINYINT)
  type: tinyint
  values: '[3, -128, 127, 0, -1, 100, null, 5]'
- expr: CAST(ts - ts2 AS DECIMAL(20,3))
  type: decimal(20,3)
  values: '[-86399.877, -7689600.500, 86400.000, 2700.000, -6850306800.000, 31708800.000, null, null]'
- expr: CAST(ts - ts2 AS INTERVAL HOUR)
  type: interval hour
  values: '["INTERVAL ''-23'' HOUR", "INTERVAL ''-2136'' HOUR", "INTERVAL ''24'' HOUR", "INTERVAL ''00'' HOUR", "INTERVAL ''-1902863'' HOUR", "INTERVAL ''8807'' HOUR", null, null]'
- expr: CAST(ts - ts2 AS STRING)
  type: string
  values: '["INTERVAL ''-0 23:59:59.876544'' DAY TO SECOND", "INTERVAL ''-89 00:00:00.5'' DAY TO SECOND", "INTERVAL ''1 00:00:00'' DAY TO SECOND", "INTERVAL ''0 00:45:00'' DAY TO SECOND", "INTERVAL ''-79285
    23:00:00'' DAY TO SECOND", "INTERVAL ''366 23:59:59.999999'' DAY TO SECOND", null, null]'
- expr: CAST(ts AS TIMESTAMP_NTZ)
  type: timestamp_ntz
  values: '["2026-03-08T06:59:59.123456", "1969-12-31T23:59:59.500", "2026-11-01T05:30:00.000", "2026-11-01T06:30:00.000", "1883-01-31T12:00:00.000", "2024-02-29T23:59:59.999999", null, "2026-03-07T07:30:00.000"]'
- expr: CAST(w AS STRING)
  type: string
  values: '["1234567890123456789012345678.0123456789", "-0.0000000005", "1.5000000000", "0.0000000000", "-9999999999999999999999999999.9999999999", "3.3333333333", null, "7.0000000000"]'
- expr: CAST(x AS BOOLEAN)
  type: boolean
  values: '[true, false, true, true, true, true, null, true]'
- expr: CAST(x AS DECIMAL(38,20))
  type: decimal(38,20)
  values: '[2.50000000000000000000, 0E-20, {"_error": "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION"}, null, -1234.56500000000000000000, null, null, 0.28500000000000000000]'
- expr: CAST(z AS DOUBLE)
  type: double
  values: '[1.0E38, -1.0, 1.2345678901234567E19, 0.0, 55.0, -45.0, 7.0, null]'
- expr: try_cast(ss AS ARRAY<INT>)
  type: array<int>
  values: '[[null,null,null], [], [1,null,2], [null], [null,null,null], [10,9], null, [null]]'
