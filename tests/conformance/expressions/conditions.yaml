schema: 'id INT, t TINYINT, i INT, j INT, big BIGINT, f FLOAT, x DOUBLE, d DECIMAL(10,2), w DECIMAL(38,10), z DECIMAL(38,0), q DECIMAL(5,5), flag BOOLEAN, num STRING, xs ARRAY<INT>, ys ARRAY<BIGINT>, m
  MAP<STRING, INT>, p STRUCT<a: INT, b: STRING>, ps ARRAY<STRUCT<a: INT, b: STRING>>'
rows: |
  {"id":0,"t":3,"i":7,"j":2,"big":1767225600,"f":1.1,"x":2.5,"d":12.35,"w":1234567890123456789012345678.0123456789,"z":99999999999999999999999999999999999999,"q":0.12345,"flag":true,"num":"42","xs":[3,1,2],"ys":[1,9],"m":{"a":1,"b":2},"p":{"a":1,"b":"x"},"ps":[{"a":2,"b":"x"},{"a":1,"b":"y"}]}
  {"id":1,"t":-128,"i":-2147483648,"j":-1,"big":-9223372036854775808,"f":-0.0,"x":-0.0,"d":-0.05,"w":-0.0000000005,"z":-1,"q":-0.99999,"flag":false,"num":" -17 ","xs":[],"ys":[1],"m":{},"p":{"a":null,"b":""},"ps":[]}
  {"id":2,"t":127,"i":2147483647,"j":1,"big":9223372036854775807,"f":3.4e+38,"x":1e+300,"d":99999999.99,"w":1.5,"z":12345678901234567890,"q":0.5,"flag":true,"num":"1.5e2","xs":[5,null,5],"ys":[null,5],"m":{"a":null},"p":{"a":-3,"b":"7"},"ps":[null,{"a":1}]}
  {"id":3,"t":0,"i":0,"j":0,"big":0,"f":"NaN","x":"NaN","d":0,"w":0,"z":0,"q":0,"flag":false,"num":"abc","xs":[0],"ys":[],"m":{"z":26},"p":{},"ps":[{}]}
  {"id":4,"t":-1,"i":-15,"j":4,"big":-86401,"f":2.5,"x":-1234.565,"d":-2.5,"w":-9999999999999999999999999999.9999999999,"z":55,"q":1e-05,"flag":null,"num":"+007","xs":[null],"ys":[null,null],"m":{"l":3,",":4},"p":{"a":1,"b":null},"ps":[{"a":1,"b":"b"},{"a":1,"b":"a"}]}
  {"id":5,"t":100,"i":25,"j":-3,"big":9007199254740993,"f":16777217,"x":"Infinity","d":1.0,"w":3.3333333333,"z":-45,"q":-0.5,"flag":true,"num":"3000000000","xs":[2147483647,-1,1,1],"ys":[1,3000000000],"m":{"A":300},"p":{"a":300,"b":"y"},"ps":[{"a":5,"b":"5"}]}
  {"id":6,"t":null,"i":null,"j":3,"big":null,"f":-1e-05,"x":null,"d":null,"w":null,"z":7,"q":null,"flag":false,"num":null,"xs":null,"ys":[2],"m":null,"p":null,"ps":null}
  {"id":7,"t":5,"i":1250,"j":null,"big":255,"f":null,"x":0.285,"d":150.5,"w":7,"z":null,"q":0.25,"flag":null,"num":"12.50","xs":[4,2],"ys":null,"m":{"aa":0},"p":{"a":2,"b":"2"},"ps":[null]}
expressions:
- expr: '''true'' AND flag'
  type: boolean
  values: '[true, false, true, false, null, true, false, null]'
- expr: CASE WHEN flag THEN f ELSE d END
  type: double
  values: '[1.100000023841858, -0.05, 3.3999999521443642E38, 0.0, -2.5, 1.6777216E7, null, 150.5]'
- expr: CASE WHEN j = 0 THEN raise_error('zero') ELSE j END
  type: int
  values: '[2, -1, 1, {"_error": "USER_RAISED_EXCEPTION"}, 4, -3, 3, null]'
- expr: CASE WHEN j > 1 THEN p WHEN j < 0 THEN NULL ELSE ps[0] END
  type: struct<a:int,b:string>
  values: '[{"a":1,"b":"x"}, null, null, {"a":null,"b":null}, {"a":1,"b":null}, null, null, null]'
- expr: big << 65
  type: bigint
  values: '[3534451200, 0, -2, 0, -172802, 18014398509481986, null, 510]'
- expr: coalesce(num, t, f)
  type: double
  values: '[42.0, -17.0, 150.0, {"_error": "CAST_INVALID_INPUT"}, 7.0, 3.0E9, -9.999999747378752E-6, 12.5]'
- expr: concat_ws(',', xs)
  type: string
  values: '["3,1,2", "", "5,5", "0", "", "2147483647,-1,1,1", "", "4,2"]'
- expr: d < 2
  type: boolean
  values: '[false, true, false, true, true, true, null, false]'
- expr: d < 2Y
  type: boolean
  values: '[false, true, false, true, true, true, null, false]'
- expr: d < j
  type: boolean
  values: '[false, false, false, false, true, false, null, null]'
- expr: f > 16777216
  type: boolean
  values: '[false, false, true, true, false, false, false, null]'
- expr: f IN (1.1, 2.5)
  type: boolean
  values: '[false, false, false, false, true, false, false, null]'
- expr: flag = 'true'
  type: boolean
  values: '[true, false, true, false, null, true, false, null]'
- expr: flag OR 1 / j > 0
  type: boolean
  values: '[true, false, true, {"_error": "DIVIDE_BY_ZERO"}, true, true, true, null]'
- expr: greatest(x, f)
  type: double
  values: '[2.5, -0.0, 1.0E300, "NaN", 2.5, "Infinity", -9.999999747378752E-6, 0.285]'
- expr: i < big
  type: boolean
  values: '[true, false, true, false, false, true, null, false]'
- expr: i = '7'
  type: boolean
  values: '[true, false, false, false, false, false, null, false]'
- expr: i IN (7, '25')
  type: boolean
  values: '[true, false, false, false, false, true, null, false]'
- expr: i NOT BETWEEN j AND 10
  type: boolean
  values: '[false, true, true, false, true, true, null, true]'
- expr: if(flag, d, w)
  type: decimal(38,10)
  values: '[12.3500000000, -5E-10, 99999999.9900000000, 0E-10, -9999999999999999999999999999.9999999999, 1.0000000000, null, 7.0000000000]'
- expr: j IN (0, 1 / j)
  type: boolean
  values: '[false, true, true, true, false, false, false, null]'
- expr: least(p, ps[0])
  type: struct<a:int,b:string>
  values: '[{"a":1,"b":"x"}, {"_error": "INVALID_ARRAY_INDEX"}, {"a":-3,"b":"7"}, {"a":null,"b":null}, {"a":1,"b":null}, {"a":5,"b":"5"}, null, {"a":2,"b":"2"}]'
- expr: named_struct('a', p, 'b', xs).a.b
  type: string
  values: '["x", "", "7", null, null, "y", null, "2"]'
- expr: p > struct(1, 'a')
  type: boolean
  values: '[true, false, false, false, false, true, null, true]'
- expr: ps.a
  type: array<int>
  values: '[[2,1], [], [null,1], [null], [1,1], [5], null, [null]]'
- expr: struct(i + 1, p.a, j AS k, 'x', m['a'], CAST(t AS INT))
  type: struct<col1:int,a:int,k:int,col4:string,a:int,col6:int>
  values: '[{"col1":8,"a":1,"k":2,"col4":"x","a":1,"col6":3}, {"col1":-2147483647,"a":null,"k":-1,"col4":"x","a":null,"col6":-128}, {"_error": "ARITHMETIC_OVERFLOW"}, {"col1":1,"a":null,"k":0,"col4":"x","a":null,"col6":0},
    {"col1":-14,"a":1,"k":4,"col4":"x","a":null,"col6":-1}, {"col1":26,"a":300,"k":-3,"col4":"x","a":null,"col6":100}, {"col1":null,"a":null,"k":3,"col4":"x","a":null,"col6":null}, {"col1":1251,"a":2,"k":null,"col4":"x","a":null,"col6":5}]'
- expr: w < d
  type: boolean
  values: '[false, false, true, false, true, false, null, true]'
- expr: w = 7
  type: boolean
  values: '[false, false, false, false, false, false, null, true]'
- expr: x < j
  type: boolean
  values: '[false, false, false, false, true, false, null, null]'
- expr: x = '2.5'
  type: boolean
  values: '[true, false, false, false, false, false, null, false]'
- expr: x = 0
  type: boolean
  values: '[false, true, false, false, false, false, null, false]'
- expr: xs IN (array(0), array())
  type: boolean
  values: '[false, true, false, true, false, false, null, false]'
- expr: xs || ys
  type: array<bigint>
  values: '[[3,1,2,1,9], [1], [5,null,5,null,5], [0], [null,null,null], [2147483647,-1,1,1,1,3000000000], null, null]'
- expr: z < q
  type: boolean
  values: '[false, false, false, false, false, true, null, null]'
- expr: z = q
  type: boolean
  values: '[false, true, false, true, false, false, null, null]'
- expr: z IN (55, 0.5)
  type: boolean
  values: '[false, false, false, false, true, false, false, null]'
