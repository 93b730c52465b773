schema: 'id INT, t TINYINT, i INT, j INT, big BIGINT, f FLOAT, x DOUBLE, d DECIMAL(10,2), w DECIMAL(38,10), z DECIMAL(38,0), s STRING, num STRING, doc STRING, bin BINARY, ps ARRAY<STRUCT<a: INT, b: STRING>>'
rows: |
  {"id":0,"t":3,"i":7,"j":2,"big":1767225600,"f":1.1,"x":2.5,"d":12.35,"w":1234567890123456789012345678.0123456789,"z":99999999999999999999999999999999999999,"s":"Hello, World","num":"42","doc":"{\"a\":1,\"b\":{\"c\":\"x\"},\"l\":[1,2],\"o\":[{\"k\":1},{\"k\":\"two\"},{\"z\":0}]}","bin":"aGk=","ps":[{"a":2,"b":"x"},{"a":1,"b":"y"}]}
  {"id":1,"t":-128,"i":-2147483648,"j":-1,"big":-9223372036854775808,"f":-0.0,"x":-0.0,"d":-0.05,"w":-0.0000000005,"z":-1,"s":"  Straße ǆ ﬁn ŉ ᾳ 😀 ","num":" -17 ","doc":"{\"a\":\"no\",\"b\":null, \"l\":[[1,2],[3]]}","bin":"","ps":[]}
  {"id":2,"t":127,"i":2147483647,"j":1,"big":9223372036854775807,"f":3.4e+38,"x":1e+300,"d":99999999.99,"w":1.5,"z":12345678901234567890,"s":"","num":"1.5e2","doc":"not json","bin":"/wD+","ps":[null,{"a":1}]}
  {"id":3,"t":0,"i":0,"j":0,"big":0,"f":"NaN","x":"NaN","d":0,"w":0,"z":0,"s":"ΟΔΥΣΣΕΥΣ ΑΣ. Σ İI","num":"abc","doc":"[{\"a\":1},{\"a\":2.50}]","bin":"w6k=","ps":[{}]}
  {"id":4,"t":-1,"i":-15,"j":4,"big":-86401,"f":2.5,"x":-1234.565,"d":-2.5,"w":-9999999999999999999999999999.9999999999,"z":55,"s":"a_b%c,d,,e,,","num":"+007","doc":"{\"a\":1.5e3,\"b\":{\"c\":\"\\u00e9\\n\"},\"l\":[],\"x y\":true}","bin":"AAECAwQFBgc=","ps":[{"a":1,"b":"b"},{"a":1,"b":"a"}]}
  {"id":5,"t":100,"i":25,"j":-3,"big":9007199254740993,"f":16777217,"x":"Infinity","d":1.0,"w":3.3333333333,"z":-45,"s":"line1\nline2\t\n","num":"3000000000","doc":"","bin":"YWJj","ps":[{"a":5,"b":"5"}]}
  {"id":6,"t":null,"i":null,"j":3,"big":null,"f":-1e-05,"x":null,"d":null,"w":null,"z":7,"s":null,"num":null,"doc":null,"bin":null,"ps":null}
  {"id":7,"t":5,"i":1250,"j":null,"big":255,"f":null,"x":0.285,"d":150.5,"w":7,"z":null,"s":"aaa.bbb|ccc\\d","num":"12.50","doc":"{'a':7,'l':[null,3],'o':[{'k':[1,2]}]} x","bin":"eA==","ps":[null]}
expressions:
- expr: base64(s)
  type: string
  values: '["SGVsbG8sIFdvcmxk", "ICBTdHJhw59lIMeGIO+sgW4gxYkg4b6zIPCfmIAg", "", "zp/OlM6lzqPOo86VzqXOoyDOkc6jLiDOoyDEsEk=", "YV9iJWMsZCwsZSws", "bGluZTEKbGluZTIJCg==", null, "YWFhLmJiYnxjY2NcZA=="]'
- expr: conv(num, 16, -2)
  type: string
  values: '["1000010", "-10111", "1", "101010111100", "0", "11000000000000000000000000000000000000", null, "10010"]'
- expr: crc32(bin)
  type: bigint
  values: '[3633523372, 0, 467415780, 235179326, 2292869279, 891568578, null, 2363233923]'
- expr: decode(bin, 'UTF-8')
  type: string
  values: '["hi", "", {"_error": "MALFORMED_CHARACTER_CODING"}, "é", "\u0000\u0001\u0002\u0003\u0004\u0005\u0006\u0007", "abc", null, "x"]'
- expr: encode(s, 'UTF-8')
  type: binary
  values: '["SGVsbG8sIFdvcmxk", "ICBTdHJhw59lIMeGIO+sgW4gxYkg4b6zIPCfmIAg", "", "zp/OlM6lzqPOo86VzqXOoyDOkc6jLiDOoyDEsEk=", "YV9iJWMsZCwsZSws", "bGluZTEKbGluZTIJCg==", null, "YWFhLmJiYnxjY2NcZA=="]'
- expr: format_number(big, 0)
  type: string
  values: '["1,767,225,600", "-9,223,372,036,854,775,808", "9,223,372,036,854,775,807", "0", "-86,401", "9,007,199,254,740,993", null, "255"]'
- expr: format_string('%d|%5d|%-5d|%+d|%,d|%x', i, j, j, j, big, i)
  type: string
  values: '["7|    2|2    |+2|1,767,225,600|7", "-2147483648|   -1|-1   |-1|-9,223,372,036,854,775,808|80000000", "2147483647|    1|1    |+1|9,223,372,036,854,775,807|7fffffff", "0|    0|0    |+0|0|0",
    "-15|    4|4    |+4|-86,401|fffffff1", "25|   -3|-3   |-3|9,007,199,254,740,993|19", "null|    3|3    |+3|null|null", "1250| null|null |null|255|4e2"]'
- expr: from_csv(s, 'a STRING, b STRING, c INT')
  type: struct<a:string,b:string,c:int>
  values: '[{"a":"Hello","b":" World","c":null}, {"a":"  Straße ǆ ﬁn ŉ ᾳ 😀 ","b":null,"c":null}, {"a":null,"b":null,"c":null}, {"a":"ΟΔΥΣΣΕΥΣ ΑΣ. Σ İI","b":null,"c":null}, {"a":"a_b%c","b":"d","c":null},
    {"a":"line1\nline2\t\n","b":null,"c":null}, null, {"a":"aaa.bbb|ccc\\d","b":null,"c":null}]'
- expr: from_json(doc, 'MAP<STRING, STRING>')
  type: map<string,string>
  values: '[{"a":"1","b":"{\"c\":\"x\"}","l":"[1,2]","o":"[{\"k\":1},{\"k\":\"two\"},{\"z\":0}]"}, {"a":"no","b":null,"l":"[[1,2],[3]]"}, null, null, {"a":"1500.0","b":"{\"c\":\"é\\n\"}","l":"[]","x y":"true"},
    null, null, {"a":"7","l":"[null,3]","o":"[{\"k\":[1,2]}]"}]'
- expr: get_json_object(doc, '$.o[*].k')
  type: string
  values: '["[1,\"two\"]", null, null, null, null, null, null, "[1,2]"]'
- expr: hash(d, w, z)
  type: int
  values: '[-1475421881, 825819826, -1325542756, 1571500844, -1122766377, 140725544, 241752123, -1954007170]'
- expr: hex(d)
  type: string
  values: '["C", "0", "5F5E0FF", "0", "FFFFFFFFFFFFFFFE", "1", null, "96"]'
- expr: json_object_keys(doc)
  type: array<string>
  values: '[["a","b","l","o"], ["a","b","l"], null, null, ["a","b","l","x y"], null, null, ["a","l","o"]]'
- expr: md5(bin)
  type: string
  values: '["49f68a5c8493ec2c0bf489821c21fc3b", "d41d8cd98f00b204e9800998ecf8427e", "13a18f27d9e54107c1d22c7d67f55018", "66ddcd97cfdeabb2f6fb8a999b4bc76f", "3677509751ccf61539174d2b9635a7bf", "900150983cd24fb0d6963f7d28e17f72",
    null, "9dd4e461268c8034f5c8564e155c67a6"]'
- expr: parse_url(s, 'PATH')
  type: string
  values: '[{"_error": "INVALID_URL"}, {"_error": "INVALID_URL"}, "", {"_error": "INVALID_URL"}, {"_error": "INVALID_URL"}, {"_error": "INVALID_URL"}, null, {"_error": "INVALID_URL"}]'
- expr: printf('%08.3f|%X|%o|%(d', f, t, j, j)
  type: string
  values: '["0001.100|3|2|2", "-000.000|80|37777777777|(1)", "339999995214436420000000000000000000000.000|7F|1|1", "     NaN|0|0|0", "0002.500|FF|4|4", "16777216.000|64|37777777775|(3)", "-000.000|NULL|3|3",
    "     nul|5|null|null"]'
- expr: sha(s)
  type: string
  values: '["907d14fb3af2b0d4f18c2d46abe8aedce17367bd", "63d6d734f06bf0a3c06737aa450ac6dd35071cf9", "da39a3ee5e6b4b0d3255bfef95601890afd80709", "5ca42afdd1769dff4a733d0b5bcb21847c2d5ea3", "2013d8874b2f000bb5f07b3b9136ff20ec9e626e",
    "2e5878218d308dd8be834c843267050ea95e86b4", null, "2196cef3316f7acfa29e5abca5cd3fbf18227c28"]'
- expr: sha2(s, 224)
  type: string
  values: '["084c8331f4c7b78b265bd88082100033ad68972ee028f6b69c590b09", "bdeb6d4fd40e24df9726744a456b212653f10d1c29dd81a7de1b8540", "d14a028c2a3a2bc9476102bb288234c415a2b01f828ea62ac5b3e42f", "410eb780b9ea09115ec0765f0865d0ed52c96537fb49b3a20a518ba7",
    "0ad0451ae2307d23028b8e5f292987a5f9d0a9639297082c5c4037e9", "75ce6c65bb8629b91280f71ccf8cc76d6e2e40d397a8c4b8871bffdb", null, "c2db130e5ed7eba548a24d2c1998874a4470fc45fb0694efd329269f"]'
- expr: to_binary(num)
  type: binary
  values: '["Qg==", {"_error": "CONVERSION_INVALID_INPUT"}, {"_error": "CONVERSION_INVALID_INPUT"}, "Crw=", {"_error": "CONVERSION_INVALID_INPUT"}, "MAAAAAA=", null, {"_error": "CONVERSION_INVALID_INPUT"}]'
- expr: to_json(ps)
  type: string
  values: '["[{\"a\":2,\"b\":\"x\"},{\"a\":1,\"b\":\"y\"}]", "[]", "[null,{\"a\":1}]", "[{}]", "[{\"a\":1,\"b\":\"b\"},{\"a\":1,\"b\":\"a\"}]", "[{\"a\":5,\"b\":\"5\"}]", null, "[null]"]'
- expr: try_to_binary(num, 'base64')
  type: binary
  values: '["4w==", null, null, "abc=", "+007", "300000000w==", null, null]'
- expr: try_url_decode(s)
  type: string
  values: '["Hello, World", "  Straße ǆ ﬁn ŉ ᾳ 😀 ", "", "ΟΔΥΣΣΕΥΣ ΑΣ. Σ İI", null, "line1\nline2\t\n", null, "aaa.bbb|ccc\\d"]'
- expr: unbase64(num)
  type: binary
  values: '["4w==", "1w==", "15e2", "abc=", "+007", "300000000w==", null, "1250"]'
- expr: unhex(hex(s))
  type: binary
  values: '["SGVsbG8sIFdvcmxk", "ICBTdHJhw59lIMeGIO+sgW4gxYkg4b6zIPCfmIAg", "", "zp/OlM6lzqPOo86VzqXOoyDOkc6jLiDOoyDEsEk=", "YV9iJWMsZCwsZSws", "bGluZTEKbGluZTIJCg==", null, "YWFhLmJiYnxjY2NcZA=="]'
- expr: url_decode(s)
  type: string
  values: '["Hello, World", "  Straße ǆ ﬁn ŉ ᾳ 😀 ", "", "ΟΔΥΣΣΕΥΣ ΑΣ. Σ İI", {"_error": "CANNOT_DECODE_URL"}, "line1\nline2\t\n", null, "aaa.bbb|ccc\\d"]'
- expr: url_encode(doc)
  type: string
  values: '["%7B%22a%22%3A1%2C%22b%22%3A%7B%22c%22%3A%22x%22%7D%2C%22l%22%3A%5B1%2C2%5D%2C%22o%22%3A%5B%7B%22k%22%3A1%7D%2C%7B%22k%22%3A%22two%22%7D%2C%7B%22z%22%3A0%7D%5D%7D", "%7B%22a%22%3A%22no%22%2C%22b%22%3Anull%2C+%22l%22%3A%5B%5B1%2C2%5D%2C%5B3%5D%5D%7D",
    "not+json", "%5B%7B%22a%22%3A1%7D%2C%7B%22a%22%3A2.50%7D%5D", "%7B%22a%22%3A1.5e3%2C%22b%22%3A%7B%22c%22%3A%22%5Cu00e9%5Cn%22%7D%2C%22l%22%3A%5B%5D%2C%22x+y%22%3Atrue%7D", "", null, "%7B%27a%27%3A7%2C%27l%27%3A%5Bnull%2C3%5D%2C%27o%27%3A%5B%7B%27k%27%3A%5B1%2C2%5D%7D%5D%7D+x"]'
- expr: xxhash64(f, x)
  type: bigint
  values: '[2120215437781114085, -2984540310115537990, -9106754578759575956, 8092755250481135583, 3476483830095564576, -3842814195438588750, -9154608475147150113, 5892826572204814834]'
