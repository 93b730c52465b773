schema: id INT, i INT, j INT, s STRING, xs ARRAY<INT>, m MAP<STRING,INT>
rows: |
  {"id":0,"i":1,"j":0,"s":"a","xs":[1],"m":{"a":1}}
  {"id":1,"j":0}
  {"id":2,"j":1}
  {"id":3,"i":1,"j":1,"s":"a","xs":[1],"m":{"a":1}}
expressions:
- expr: map_concat(m, map('k', 4 % j))
  type: map<string,int>
  values: '[{"_error": "REMAINDER_BY_ZERO"}, null, null, {"a":1,"k":0}]'
- expr: concat(xs, array(4 % j))
  type: array<int>
  values: '[{"_error": "REMAINDER_BY_ZERO"}, null, null, [1,0]]'
- expr: concat(s, string(4 % j))
  type: string
  values: '[{"_error": "REMAINDER_BY_ZERO"}, null, null, "a0"]'
- expr: concat(binary(s), binary(string(4 % j)))
  type: binary
  values: '[{"_error": "REMAINDER_BY_ZERO"}, null, null, "YTA="]'
- expr: arrays_zip(xs, array(4 % j))
  type: array<struct<xs:int,1:int>>
  values: '[{"_error": "REMAINDER_BY_ZERO"}, null, null, [{"xs":1,"1":0}]]'
- expr: sequence(i, 4 % j)
  type: array<int>
  values: '[{"_error": "REMAINDER_BY_ZERO"}, null, null, [1,0]]'
- expr: array_union(xs, array(4 % j))
  type: array<int>
  values: '[{"_error": "REMAINDER_BY_ZERO"}, null, null, [1,0]]'
- expr: map_from_arrays(xs, array(4 % j))
  type: map<int,int>
  values: '[{"_error": "REMAINDER_BY_ZERO"}, null, null, {"1":0}]'
- expr: make_date(i, 1, 1 + 4 % j)
  type: date
  values: '[{"_error": "REMAINDER_BY_ZERO"}, null, null, "0001-01-01"]'
- expr: array_join(array(s), s, string(4 % j))
  type: string
  values: '[{"_error": "REMAINDER_BY_ZERO"}, {"_error": "REMAINDER_BY_ZERO"}, null, "a"]'
- expr: i div (4 % j + 1)
  type: bigint
  values: '[{"_error": "REMAINDER_BY_ZERO"}, {"_error": "REMAINDER_BY_ZERO"}, null, 1]'
