"""Seeded random expressions over a few rows with awkward values. In a form, {kind} is a smaller expression."""

import re

SCHEMA = (
    "id INT, i INT, j INT, big BIGINT, x DOUBLE, d DECIMAL(10,2), wide DECIMAL(30,10), flag BOOLEAN, s STRING, "
    "num STRING, ts TIMESTAMP, day DATE, xs ARRAY<INT>, words ARRAY<STRING>, m MAP<STRING,INT>"
)
ROWS = """\
{"id":0,"i":7,"j":2,"big":1767225600,"x":2.5,"d":12.35,"wide":3.1415926535,"flag":true,"s":"Hello, World","num":"42","ts":"2026-03-08T06:59:59.123456Z","day":"2026-01-31","xs":[3,1,2],"words":["b","a"],"m":{"a":1,"b":2}}
{"id":1,"i":-7,"j":3,"big":-1,"x":-0.5,"d":-0.05,"wide":-12345678901234567890.5,"flag":false,"s":"  naïve café 😀 ","num":" 17 ","ts":"1969-12-31T23:59:59.500Z","day":"2024-02-29","xs":[],"words":["",null],"m":{}}
{"id":2,"i":2147483647,"j":0,"big":9007199254740993,"x":1e12,"d":99999999.99,"wide":0.0000000001,"flag":true,"s":"","num":"1.5","ts":"2026-11-01T05:30:00Z","day":"1999-12-31","xs":[5,null,5],"words":[],"m":{"a":null}}
{"id":3,"i":0,"j":-1,"big":86400123,"x":0.0001234,"d":0,"wide":0,"flag":false,"s":"a_b%c,d,,e","num":"abc","ts":"2026-12-31T23:59:59.999Z","day":"2026-12-27","xs":[0],"words":["é","É","é"],"m":{"z":26}}
{"id":4,"i":1,"j":null,"x":-0.0,"d":2.50,"s":"a","day":"1970-01-01","xs":[-1,1]}
{"id":5}
"""

# `small` is for lengths and counts, which must not be huge.
LEAVES = {
    "int": "i; j; id; 0; 1; -3; 100",
    "small": "j; id; 0; 1; 2; -1; -2; 5",
    "long": "big; 5L; CAST(i AS BIGINT)",
    "double": "x; 0.5D; -2D; CAST(j AS DOUBLE)",
    "decimal": "d; wide; 1.5; 0.001; 100.00",
    "bool": "flag; true; false",
    "text": "s; num; 'a'; ''; ','; 'É b'",
    "date": "day; DATE '2024-02-29'",
    "time": "ts; TIMESTAMP '2026-03-29 01:30:00'",
    "ints": "xs; array(1, 2); array(i, j)",
    "texts": "words; array(s, 'a')",
    "map": "m; map('a', i, 'k', j)",
}
FORMS = {
    "int": """({int} + {int}); ({int} - {int}); ({int} * {int}); ({int} % {int}); pmod({int}, {int}); abs({int});
        (-({int})); ({int} & {int}); ({int} ^ {int}); shiftleft({int}, {small}); shiftright({int}, {small});
        try_add({int}, {int}); try_multiply({int}, {int}); round({int}, -1); bround({int}, -1); CAST({number} AS INT);
        try_cast({text} AS INT); CAST({text} AS INT); CAST({bool} AS INT); length({text}); octet_length({text});
        instr({text}, {text}); locate({text}, {text}, {small}); ascii({text}); levenshtein({text}, {text});
        find_in_set({text}, {text}); regexp_count({text}, '[a-e]'); hash({any}); size({ints}); size({map});
        get({ints}, {small}); element_at({ints}, {small}); try_element_at({map}, {text}); array_max({ints});
        aggregate({ints}, 0, (sum, v) -> sum + v); year({date}); weekofyear({date}); dayofweek({date});
        dayofyear({time}); hour({time}); datediff({date}, {date}); unix_date({date}); bit_count({long})""",
    "long": """({long} + {int}); ({long} * {long}); ({long} div {int}); ({decimal} div {int}); ({long} % {long});
        floor({double}); ceil({double}); CAST({number} AS BIGINT); try_cast({number} AS BIGINT); xxhash64({any});
        unix_micros({time}); unix_seconds({time}); CAST({time} AS BIGINT); timestampdiff(MONTH, {time}, {time});
        timestampdiff(HOUR, {time}, {time}); array_position({ints}, {int}); crc32({text}); factorial({small});
        shiftrightunsigned({long}, {small}); ({int} + {text})""",
    "double": """({double} + {number}); ({double} * {number}); ({double} - {double}); ({int} / {int});
        try_divide({long}, {double}); ({double} % {double}); abs({double}); sqrt({number}); ln({number});
        pow({double}, {small}); round({double}, 2); bround({double}, 1); rint({double}); sign({number}); atan({double});
        CAST({number} AS DOUBLE); try_cast({text} AS DOUBLE); months_between({time}, {date}); nanvl({double}, {double})""",
    "decimal": """({decimal} + {decimal}); ({decimal} - {int}); ({decimal} * {decimal}); ({decimal} * {long});
        ({decimal} / {decimal}); ({int} / {decimal}); ({decimal} % {decimal}); pmod({decimal}, {int}); abs({decimal});
        round({decimal}, 1); bround({decimal}, 0); round({decimal}, -1); floor({decimal}); ceil({decimal}, 1);
        CAST({number} AS DECIMAL(12,3)); try_cast({number} AS DECIMAL(5,1)); try_cast({text} AS DECIMAL(6,2));
        try_multiply({decimal}, {decimal}); extract(SECOND FROM {time})""",
    "bool": """({number} < {number}); ({number} = {number}); ({text} >= {text}); ({date} < {time}); ({ints} < {ints});
        ({int} <=> {long}); ({bool} AND {bool}); ({bool} OR {bool}); (NOT {bool}); ({any} IS NULL);
        ({int} IN ({int}, {long}, NULL)); ({text} IN ({text}, 'a')); ({number} BETWEEN {number} AND {number});
        ({text} LIKE '%a_%'); ({text} ILIKE 'h%'); ({text} RLIKE '^ *[a-z0-9]+'); startswith({text}, {text});
        contains({text}, {text}); isnan({double}); array_contains({ints}, {int}); arrays_overlap({ints}, {ints});
        exists({ints}, v -> v > {int}); forall({texts}, v -> v <> {text}); map_contains_key({map}, {text});
        try_cast({text} AS BOOLEAN); CAST({number} AS BOOLEAN)""",
    "text": """CAST({any} AS STRING); ({text} || {text}); upper({text}); lower({text}); initcap({text}); trim({text});
        ltrim({text}, {text}); reverse({text}); substring({text}, {small}, {small}); left({text}, {small});
        right({text}, {small}); lpad({text}, {small}, {text}); rpad({text}, {small}); repeat({text}, {small});
        replace({text}, {text}, {text}); translate({text}, {text}, {text}); overlay({text}, {text}, {small});
        substring_index({text}, {text}, {small}); split_part({text}, {text}, {small}); concat_ws({text}, {texts}, {text});
        array_join({texts}, {text}); regexp_replace({text}, '([a-d]+)', '<$1>'); regexp_extract({text}, '([0-9]+)');
        md5({text}); hex({long}); base64({text}); url_encode({text}); conv({text}, 10, 16); soundex({text});
        format_number({decimal}, 1); format_string('%5s|%d', {text}, {int}); to_json(named_struct('v', {any}));
        date_format({time}, 'EEE d MMM yyyy hh:mm a'); elt({small}, {text}, {text}); mask({text});
        try_element_at({texts}, {small})""",
    "date": """date_add({date}, {small}); ({date} - {small}); add_months({date}, {small}); last_day({date});
        next_day({date}, 'TU'); trunc({date}, 'WEEK'); trunc({date}, 'QUARTER'); CAST({time} AS DATE);
        make_date(2024, {small}, {small}); try_cast(CAST({date} AS STRING) AS DATE); ({date} + INTERVAL 13 MONTHS)""",
    "time": """({time} + INTERVAL 90 MINUTES); ({time} - INTERVAL 1 DAY); ({time} + INTERVAL 1 MONTH);
        date_trunc('HOUR', {time}); date_trunc('WEEK', {time}); CAST({date} AS TIMESTAMP); timestamp_millis({int});
        timestampadd(DAY, {small}, {time}); timestampadd(MONTH, {small}, {time}); from_utc_timestamp({time}, 'Asia/Tokyo');
        to_utc_timestamp({time}, 'America/New_York'); to_timestamp(CAST({time} AS STRING)); ({time} + ({time} - ts))""",
    "ints": """array({int}, {int}); sort_array({ints}); array_sort({ints}); reverse({ints}); array_distinct({ints});
        array_union({ints}, {ints}); array_intersect({ints}, {ints}); array_except({ints}, {ints});
        array_remove({ints}, {int}); array_compact({ints}); array_append({ints}, {int}); array_repeat({int}, {small});
        array_insert({ints}, {small}, {int}); slice({ints}, {small}, {small}); concat({ints}, {ints});
        sequence({small}, {small}); transform({ints}, (v, at) -> v % 10 + at); filter({ints}, v -> v <> {int});
        zip_with({ints}, {ints}, (a, b) -> greatest(a, b)); map_values({map}); flatten(array({ints}, {ints}))""",
    "texts": """split({text}, ','); split({text}, '', 3); map_keys({map}); sort_array({texts}, false);
        CAST({ints} AS ARRAY<STRING>); regexp_extract_all({text}, '([a-z])'); array_distinct({texts})""",
    "map": """map({text}, {int}); map_from_arrays({texts}, {ints}); map_concat({map}, {map});
        map_filter({map}, (k, v) -> v > 0); transform_values({map}, (k, v) -> length(k)); map_from_entries(map_entries({map}))""",
}
FOR_EVERY_KIND = """if({bool}, {same}, {same}); coalesce({same}, {same}); nvl2({any}, {same}, {same});
    CASE WHEN {bool} THEN {same} WHEN {bool} THEN {same} END"""
FOR_ORDERED_KINDS = "greatest({same}, {same}); least({same}, {same}); nullif({same}, {same})"
GROUPS = {"number": ["int", "long", "double", "decimal"], "any": [kind for kind in FORMS if kind != "map"]}


def expression(rng, kind, depth):
    kind = rng.choice(GROUPS.get(kind, [kind]))
    if depth == 0 or kind == "small":
        return rng.choice(LEAVES[kind].split(";")).strip()
    general = FOR_EVERY_KIND if kind == "map" else f"{FOR_EVERY_KIND}; {FOR_ORDERED_KINDS}"
    form = rng.choice((general if rng.random() < 0.1 else FORMS[kind]).split(";")).strip().replace("same", kind)
    return re.sub(r"\{(\w+)\}", lambda hole: expression(rng, hole[1], rng.randrange(depth)), form)
