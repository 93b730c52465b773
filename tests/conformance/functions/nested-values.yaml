schema: 'id INT, i INT, j INT, q DECIMAL(5,5), u STRING, xs ARRAY<INT>, ys ARRAY<BIGINT>, ss ARRAY<STRING>, ds ARRAY<DOUBLE>, m MAP<STRING, INT>, p STRUCT<a: INT, b: STRING>, ps ARRAY<STRUCT<a: INT, b:
  STRING>>'
rows: |
  {"id":0,"i":7,"j":2,"q":0.12345,"u":"l","xs":[3,1,2],"ys":[1,9],"ss":["b","a","B"],"ds":[1.5,"NaN",-1],"m":{"a":1,"b":2},"p":{"a":1,"b":"x"},"ps":[{"a":2,"b":"x"},{"a":1,"b":"y"}]}
  {"id":1,"i":-2147483648,"j":-1,"q":-0.99999,"u":"ß","xs":[],"ys":[1],"ss":[],"ds":[0.0,-0.0],"m":{},"p":{"a":null,"b":""},"ps":[]}
  {"id":2,"i":2147483647,"j":1,"q":0.5,"u":"","xs":[5,null,5],"ys":[null,5],"ss":["1",null," 2"],"ds":[null,2],"m":{"a":null},"p":{"a":-3,"b":"7"},"ps":[null,{"a":1}]}
  {"id":3,"i":0,"j":0,"q":0,"u":"Σ","xs":[0],"ys":[],"ss":[""],"ds":[],"m":{"z":26},"p":{},"ps":[{}]}
  {"id":4,"i":-15,"j":4,"q":1e-05,"u":",","xs":[null],"ys":[null,null],"ss":["é","z","é"],"ds":["NaN","NaN"],"m":{"l":3,",":4},"p":{"a":1,"b":null},"ps":[{"a":1,"b":"b"},{"a":1,"b":"a"}]}
  {"id":5,"i":25,"j":-3,"q":-0.5,"u":null,"xs":[2147483647,-1,1,1],"ys":[1,3000000000],"ss":["10","9"],"ds":["Infinity"],"m":{"A":300},"p":{"a":300,"b":"y"},"ps":[{"a":5,"b":"5"}]}
  {"id":6,"i":null,"j":3,"q":null,"u":"x","xs":null,"ys":[2],"ss":null,"ds":null,"m":null,"p":null,"ps":null}
  {"id":7,"i":1250,"j":null,"q":0.25,"u":"aa","xs":[4,2],"ys":null,"ss":["x"],"ds":[2.5],"m":{"aa":0},"p":{"a":2,"b":"2"},"ps":[null]}
expressions:
- expr: aggregate(ss, '', (a, v) -> concat_ws(u, a, v))
  type: string
  values: '["lblalB", "", "1 2", "Σ", ",é,z,é", null, null, "aax"]'
- expr: array(xs, ys)
  type: array<array<bigint>>
  values: '[[[3,1,2],[1,9]], [[],[1]], [[5,null,5],[null,5]], [[0],[]], [[null],[null,null]], [[2147483647,-1,1,1],[1,3000000000]], [null,[2]], [[4,2],null]]'
- expr: array_append(xs, j)
  type: array<int>
  values: '[[3,1,2,2], [-1], [5,null,5,1], [0,0], [null,4], [2147483647,-1,1,1,-3], null, [4,2,null]]'
- expr: array_compact(ps)
  type: array<struct<a:int,b:string>>
  values: '[[{"a":2,"b":"x"},{"a":1,"b":"y"}], [], [{"a":1,"b":null}], [{"a":null,"b":null}], [{"a":1,"b":"b"},{"a":1,"b":"a"}], [{"a":5,"b":"5"}], null, []]'
- expr: array_contains(xs, j)
  type: boolean
  values: '[true, false, null, true, null, false, null, null]'
- expr: array_except(xs, ys)
  type: array<bigint>
  values: '[[3,2], [], [], [0], [], [2147483647,-1], null, null]'
- expr: array_insert(xs, j, 9)
  type: array<int>
  values: '[[3,9,1,2], [9], [9,5,null,5], {"_error": "INVALID_INDEX_OF_ZERO"}, [null,null,null,9], [2147483647,-1,9,1,1], null, null]'
- expr: array_intersect(xs, ys)
  type: array<bigint>
  values: '[[1], [], [5,null], [], [null], [1], null, null]'
- expr: array_join(ss, u, '?')
  type: string
  values: '["blalB", "", "1? 2", "", "é,z,é", null, null, "x"]'
- expr: array_max(ds)
  type: double
  values: '["NaN", 0.0, 2.0, null, "NaN", "Infinity", null, 2.5]'
- expr: array_position(ss, 'é')
  type: bigint
  values: '[0, 0, 0, 0, 1, 0, null, 0]'
- expr: array_prepend(ss, u)
  type: array<string>
  values: '[["l","b","a","B"], ["ß"], ["","1",null," 2"], ["Σ",""], [",","é","z","é"], [null,"10","9"], null, ["aa","x"]]'
- expr: array_remove(xs, 5)
  type: array<int>
  values: '[[3,1,2], [], [null], [0], [null], [2147483647,-1,1,1], null, [4,2]]'
- expr: array_repeat(u, j)
  type: array<string>
  values: '[["l","l"], [], [""], [], [",",",",",",","], [], ["x","x","x"], null]'
- expr: array_size(xs)
  type: int
  values: '[3, 0, 3, 1, 1, 4, null, 2]'
- expr: array_sort(xs, (a, b) -> CASE WHEN a < b THEN 1 WHEN a > b THEN -1 ELSE 0 END)
  type: array<int>
  values: '[[3,2,1], [], [5,null,5], [0], [null], [2147483647,1,1,-1], null, [4,2]]'
- expr: array_union(xs, ys)
  type: array<bigint>
  values: '[[3,1,2,9], [1], [5,null], [0], [null], [2147483647,-1,1,3000000000], null, null]'
- expr: arrays_overlap(xs, ys)
  type: boolean
  values: '[true, false, true, false, null, true, null, null]'
- expr: arrays_zip(xs, ss, array(1))
  type: array<struct<xs:int,ss:string,2:int>>
  values: '[[{"xs":3,"ss":"b","2":1},{"xs":1,"ss":"a","2":null},{"xs":2,"ss":"B","2":null}], [{"xs":null,"ss":null,"2":1}], [{"xs":5,"ss":"1","2":1},{"xs":null,"ss":null,"2":null},{"xs":5,"ss":" 2","2":null}],
    [{"xs":0,"ss":"","2":1}], [{"xs":null,"ss":"é","2":1},{"xs":null,"ss":"z","2":null},{"xs":null,"ss":"é","2":null}], [{"xs":2147483647,"ss":"10","2":1},{"xs":-1,"ss":"9","2":null},{"xs":1,"ss":null,"2":null},{"xs":1,"ss":null,"2":null}],
    null, [{"xs":4,"ss":"x","2":1},{"xs":2,"ss":null,"2":null}]]'
- expr: element_at(m, u)
  type: int
  values: '[null, null, null, null, 4, null, null, 0]'
- expr: exists(xs, v -> 10 div (v - 1) > 0)
  type: boolean
  values: '[true, false, true, false, null, {"_error": "DIVIDE_BY_ZERO"}, null, true]'
- expr: filter(ps, e -> e.a = 1)
  type: array<struct<a:int,b:string>>
  values: '[[{"a":1,"b":"y"}], [], [{"a":1,"b":null}], [], [{"a":1,"b":"b"},{"a":1,"b":"a"}], [], null, []]'
- expr: get(xs, j)
  type: int
  values: '[2, null, null, 0, null, null, null, null]'
- expr: map(j, p)
  type: map<int,struct<a:int,b:string>>
  values: '[{"2":{"a":1,"b":"x"}}, {"-1":{"a":null,"b":""}}, {"1":{"a":-3,"b":"7"}}, {"0":{"a":null,"b":null}}, {"4":{"a":1,"b":null}}, {"-3":{"a":300,"b":"y"}}, {"3":null}, {"_error": "NULL_MAP_KEY"}]'
- expr: map_contains_key(m, u)
  type: boolean
  values: '[false, false, false, false, true, null, null, true]'
- expr: map_entries(m)
  type: array<struct<key:string,value:int>>
  values: '[[{"key":"a","value":1},{"key":"b","value":2}], [], [{"key":"a","value":null}], [{"key":"z","value":26}], [{"key":"l","value":3},{"key":",","value":4}], [{"key":"A","value":300}], null, [{"key":"aa","value":0}]]'
- expr: map_filter(m, (k, v) -> v > 1)
  type: map<string,int>
  values: '[{"b":2}, {}, {}, {"z":26}, {"l":3,",":4}, {"A":300}, null, {}]'
- expr: map_keys(m)[0]
  type: string
  values: '["a", {"_error": "INVALID_ARRAY_INDEX"}, "a", "z", "l", "A", null, "aa"]'
- expr: map_zip_with(m, map('a', 5, 'q', 6), (k, a, b) -> coalesce(a, 0) + b)
  type: map<string,int>
  values: '[{"a":6,"b":null,"q":6}, {"a":5,"q":6}, {"a":5,"q":6}, {"z":null,"a":5,"q":6}, {"l":null,",":null,"a":5,"q":6}, {"A":null,"a":5,"q":6}, null, {"aa":null,"a":5,"q":6}]'
- expr: reduce(xs, i, (a, v) -> greatest(a, v))
  type: int
  values: '[7, -2147483648, 2147483647, 0, -15, 2147483647, null, 1250]'
- expr: sequence(j, 2)
  type: array<int>
  values: '[[2], [-1,0,1,2], [1,2], [0,1,2], [4,3,2], [-3,-2,-1,0,1,2], [3,2], null]'
- expr: size(xs) + size(m)
  type: int
  values: '[5, 0, 4, 2, 3, 5, null, 3]'
- expr: slice(xs, j, 2)
  type: array<int>
  values: '[[1,2], [], [5,null], {"_error": "INVALID_PARAMETER_VALUE.START"}, [], [-1,1], null, null]'
- expr: sort_array(xs, false)
  type: array<int>
  values: '[[3,2,1], [], [5,5,null], [0], [null], [2147483647,1,1,-1], null, [4,2]]'
- expr: transform(xs, i -> transform(ys, v -> v + i + j))
  type: array<array<bigint>>
  values: '[[[6,14],[4,12],[5,13]], [], [[null,11],[null,null],[null,11]], [[]], [[null,null]], [[2147483645,5147483644],[-3,2999999996],[-1,2999999998],[-1,2999999998]], null, [null,null]]'
- expr: transform_values(m, (k, v) -> k || v)
  type: map<string,string>
  values: '[{"a":"a1","b":"b2"}, {}, {"a":null}, {"z":"z26"}, {"l":"l3",",":",4"}, {"A":"A300"}, null, {"aa":"aa0"}]'
