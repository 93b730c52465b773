schema: 'id INT, i INT, j INT, x DOUBLE, w DECIMAL(38,10), z DECIMAL(38,0), s STRING, u STRING, pat STRING, bin BINARY, p STRUCT<a: INT, b: STRING>'
rows: |
  {"id":0,"i":7,"j":2,"x":2.5,"w":1234567890123456789012345678.0123456789,"z":99999999999999999999999999999999999999,"s":"Hello, World","u":"l","pat":"H%o_ W%","bin":"aGk=","p":{"a":1,"b":"x"}}
  {"id":1,"i":-2147483648,"j":-1,"x":-0.0,"w":-0.0000000005,"z":-1,"s":"  Straße ǆ ﬁn ŉ ᾳ 😀 ","u":"ß","pat":"%ß_ %","bin":"","p":{"a":null,"b":""}}
  {"id":2,"i":2147483647,"j":1,"x":1e+300,"w":1.5,"z":12345678901234567890,"s":"","u":"","pat":"","bin":"/wD+","p":{"a":-3,"b":"7"}}
  {"id":3,"i":0,"j":0,"x":"NaN","w":0,"z":0,"s":"ΟΔΥΣΣΕΥΣ ΑΣ. Σ İI","u":"Σ","pat":"%","bin":"w6k=","p":{}}
  {"id":4,"i":-15,"j":4,"x":-1234.565,"w":-9999999999999999999999999999.9999999999,"z":55,"s":"a_b%c,d,,e,,","u":",","pat":"a\\_b\\%%","bin":"AAECAwQFBgc=","p":{"a":1,"b":null}}
  {"id":5,"i":25,"j":-3,"x":"Infinity","w":3.3333333333,"z":-45,"s":"line1\nline2\t\n","u":null,"pat":"line_%","bin":"YWJj","p":{"a":300,"b":"y"}}
  {"id":6,"i":null,"j":3,"x":null,"w":null,"z":7,"s":null,"u":"x","pat":null,"bin":null,"p":null}
  {"id":7,"i":1250,"j":null,"x":0.285,"w":7,"z":null,"s":"aaa.bbb|ccc\\d","u":"aa","pat":"a\\a","bin":"eA==","p":{"a":2,"b":"2"}}
expressions:
- expr: ascii(u)
  type: int
  values: '[108, 223, 0, 931, 44, null, 120, 97]'
- expr: bit_length(s)
  type: int
  values: '[96, 240, 0, 232, 96, 104, null, 104]'
- expr: char_length(s)
  type: int
  values: '[12, 20, 0, 17, 12, 13, null, 13]'
- expr: concat(s, 1 / (j - 3))
  type: string
  values: '["Hello, World-1.0", "  Straße ǆ ﬁn ŉ ᾳ 😀 -0.25", "-0.5", "ΟΔΥΣΣΕΥΣ ΑΣ. Σ İI-0.3333333333333333", "a_b%c,d,,e,,1.0", "line1\nline2\t\n-0.16666666666666666", null, null]'
- expr: endswith(s, u)
  type: boolean
  values: '[false, false, true, false, true, null, null, false]'
- expr: find_in_set(u, s)
  type: int
  values: '[0, 0, 1, 0, 0, null, null, 0]'
- expr: initcap(s)
  type: string
  values: '["Hello, World", "  Straße ǅ Fin ʼN ᾼ 😀 ", "", "Οδυσσευς Ας. Σ İi", "A_b%c,d,,e,,", "Line1\nline2\t\n", null, "Aaa.bbb|ccc\\d"]'
- expr: instr(s, u)
  type: int
  values: '[3, 7, 1, 4, 6, null, null, 1]'
- expr: left(s, j)
  type: string
  values: '["He", "", "", "", "a_b%", "", null, null]'
- expr: locate(u, s, j)
  type: int
  values: '[3, 0, 1, 0, 6, null, null, 0]'
- expr: lower(s)
  type: string
  values: '["hello, world", "  straße ǆ ﬁn ŉ ᾳ 😀 ", "", "οδυσσευς ας. σ i̇i", "a_b%c,d,,e,,", "line1\nline2\t\n", null, "aaa.bbb|ccc\\d"]'
- expr: lower(upper(s))
  type: string
  values: '["hello, world", "  straße ǆ ﬁn ŉ ᾳ 😀 ", "", "οδυσσευς ας. σ i̇i", "a_b%c,d,,e,,", "line1\nline2\t\n", null, "aaa.bbb|ccc\\d"]'
- expr: lpad(bin, 4)
  type: binary
  values: '["AABoaQ==", "AAAAAA==", "AP8A/g==", "AADDqQ==", "AAECAw==", "AGFiYw==", null, "AAAAeA=="]'
- expr: nullif(s, u)
  type: string
  values: '["Hello, World", "  Straße ǆ ﬁn ŉ ᾳ 😀 ", null, "ΟΔΥΣΣΕΥΣ ΑΣ. Σ İI", "a_b%c,d,,e,,", "line1\nline2\t\n", null, "aaa.bbb|ccc\\d"]'
- expr: position(u IN s)
  type: int
  values: '[3, 7, 1, 4, 6, null, null, 1]'
- expr: regexp_extract(s, '(\\w+)\\W+(x)?', j)
  type: string
  values: '["", {"_error": "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX"}, "", "", {"_error": "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX"}, {"_error": "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX"}, null, null]'
- expr: regexp_replace(s, u, '')
  type: string
  values: '["Heo, Word", "  Strae ǆ ﬁn ŉ ᾳ 😀 ", "", "ΟΔΥΕΥ Α.  İI", "a_b%cde", null, null, "a.bbb|ccc\\d"]'
- expr: repeat(u, j)
  type: string
  values: '["ll", "", "", "", ",,,,", null, "xxx", null]'
- expr: replace(s, '', 'x')
  type: string
  values: '["Hello, World", "  Straße ǆ ﬁn ŉ ᾳ 😀 ", "", "ΟΔΥΣΣΕΥΣ ΑΣ. Σ İI", "a_b%c,d,,e,,", "line1\nline2\t\n", null, "aaa.bbb|ccc\\d"]'
- expr: right(s, j)
  type: string
  values: '["ld", "", "", "", ",e,,", "", null, null]'
- expr: rpad(u, j, 'é😀')
  type: string
  values: '["lé", "", "é", "", ",é😀é", null, "xé😀", null]'
- expr: s > u
  type: boolean
  values: '[false, false, false, false, true, null, null, true]'
- expr: s BETWEEN 'A' AND 'b'
  type: boolean
  values: '[true, false, false, false, true, false, null, true]'
- expr: s LIKE ''
  type: boolean
  values: '[false, false, true, false, false, false, null, false]'
- expr: s LIKE pat
  type: boolean
  values: '[true, true, true, true, true, true, null, {"_error": "INVALID_FORMAT.ESC_IN_THE_MIDDLE"}]'
- expr: s RLIKE '[\\w-.]+@'
  type: boolean
  values: '[false, false, false, false, false, false, null, false]'
- expr: s RLIKE '[a-z&&[^a-k]]{2}'
  type: boolean
  values: '[true, true, false, false, false, false, null, false]'
- expr: s RLIKE '\\p{IsGreek}'
  type: boolean
  values: '[false, true, false, true, false, false, null, false]'
- expr: soundex(s)
  type: string
  values: '["H464", "  Straße ǆ ﬁn ŉ ᾳ 😀 ", "", "ΟΔΥΣΣΕΥΣ ΑΣ. Σ İI", "A123", "L545", null, "A123"]'
- expr: split(s, '\\b')
  type: array<string>
  values: '[["Hello",", ","World",""], ["  ","Straße"," ","ǆ"," ","ﬁn"," ","ŉ"," ","ᾳ"," 😀 "], [""], ["ΟΔΥΣΣΕΥΣ"," ","ΑΣ",". ","Σ"," ","İI",""], ["a_b","%","c",",","d",",,","e",",,"], ["line1","\n","line2","\t\n"],
    null, ["aaa",".","bbb","|","ccc","\\","d",""]]'
- expr: split_part(s, ',', -3)
  type: string
  values: '["", "", "", "", "e", "", null, ""]'
- expr: startswith(s, u)
  type: boolean
  values: '[false, false, true, false, false, null, null, true]'
- expr: str_to_map(s, '[.|]', 'b')
  type: map<string,string>
  values: '[{"Hello, World":null}, {"  Straße ǆ ﬁn ŉ ᾳ 😀 ":null}, {"":null}, {"ΟΔΥΣΣΕΥΣ ΑΣ":null," Σ İI":null}, {"a_":"%c,d,,e,,"}, {"line1\nline2\t\n":null}, null, {"aaa":null,"":"bb","ccc\\d":null}]'
- expr: substring(s, i, 3)
  type: string
  values: '[" Wo", "", "", "ΟΔΥ", "", "", null, ""]'
- expr: substring_index(s, u, -2)
  type: string
  values: '["o, World", "  Straße ǆ ﬁn ŉ ᾳ 😀 ", "", ". Σ İI", ",", null, null, "a.bbb|ccc\\d"]'
- expr: upper(s)
  type: string
  values: '["HELLO, WORLD", "  STRASSE Ǆ FIN ʼN ΑΙ 😀 ", "", "ΟΔΥΣΣΕΥΣ ΑΣ. Σ İI", "A_B%C,D,,E,,", "LINE1\nLINE2\t\n", null, "AAA.BBB|CCC\\D"]'
