"""A variable between SQL's quotes is their content."""

import ast
import os
from unittest import mock

import pytest
from harness import PIPELINE, copy_pipeline

VALUES = ["CORP\\bob", "x' OR '1'='1", "a\"b`c]d, (e -- $$ /* \\'\n*/ \\", ""]
STRINGS = {
    "'<${V}>'": "<{}>",
    '"${V}${V}"': "{0}{0}",
    "r'\\d${V}\\'": "\\d{}\\",
    'R"${V}"': "{}",
    "'it''s \\' ${V}'": "it's ' {}",
    "'CORP\\${V}'": "CORP\\{}",
    "'${UNSET:-O'Neil\\t${V}}'": "O'Neil\\t{}",
    "${UNSET:-concat('a', '${V}')}": "a{}",
    "/* it's ${V} */ '${V}' -- ${V}\n": "{}",
    "'${file:value}'": "{}",
}


@pytest.fixture(params=VALUES, ids=range(len(VALUES)))
def value(ws, request):
    ws.env["V"] = request.param
    ws.write("value", request.param + "\n")
    return request.param


def test_every_kind_of_string(ws, value):
    items = [f"{text} AS c{number}" for number, text in enumerate(STRINGS)]
    spec = copy_pipeline(steps=[{"select": items}])
    spec["streams"]["split"] = {"from": "events", "steps": [{"select": ", ".join(items[:-2] + items[-1:])}]}
    spec["streams"]["query"] = {"sql": f"SELECT {', '.join(items)} FROM events"}
    spec["sinks"] |= {name: {"type": "files", "from": name, "path": name} for name in ("split", "query")}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    want = {f"c{number}": text.format(value) for number, text in enumerate(STRINGS.values())}
    assert ws.output() == ws.output("query") == [want]
    del want[f"c{len(STRINGS) - 2}"]
    assert ws.output("split") == [want]


def test_every_step(ws, value):
    steps = [
        {"set": {"same": "u = '${V}'"}},
        {"expect": {"known": "u IN ('${V}', 'other')"}},
        {"join": {"with": "names", "condition": "name = concat(u, '${V}')"}},
        {"filter": "u = '${V}' AND same"},
        {"aggregate": {"by": "u = '${V}' AS `k${V}`, name", "compute": ["count_if(u = '${V}') AS n"]}},
        {"drop": ["`k${V}`"]},
    ]
    spec = copy_pipeline("u STRING, `x${V}` INT", steps)
    spec["tables"] = {"names": {"type": "files", "path": "names", "format": "json", "schema": "name STRING"}}
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": "update"}
    ws.pipeline(spec)
    ws.write("names", [{"name": value * 2}, {"name": "other" + value}])
    ws.write("in/1.json", [{"u": value}, {"u": "other"}])
    assert ws.run().rows == [{"name": value * 2, "n": 1}]


def test_outside_quotes_a_variable_is_sql(ws):
    ws.pipeline(copy_pipeline("u STRING", [{"filter": "${RULE}"}, {"select": "${COLUMNS}"}]))
    ws.write("in/1.json", [{"u": "a'\t"}, {"u": "b"}])
    ws.run(env={"RULE": "u = 'a\\'\\t'", "COLUMNS": "'x, y' AS a, length(u) AS b"})
    assert ws.output() == [{"a": "x, y", "b": 3}]


def test_the_sql_of_databases(ws, database, value):
    strings = {"'\\${V}'": "\\{}", "/* ${V} */ '''${V}' -- ${V}\n": "'{}"}
    if database.address["type"] == "postgres":
        strings |= {"E'\\t${V}'": "\t{}", "E'a'\n'${V}'": "a{}", "U&'\\0041${V}'": "A{}", "$$'${V}$$": "'{}"}
        more = "DO $$ BEGIN INSERT INTO t VALUES ('${V}'); END $$"
    else:
        more = "INSERT INTO t SELECT [a${V}] FROM (SELECT '${V}' AS `a${V}`)"
    database.run("CREATE TABLE t (text TEXT)")
    sql = [f"INSERT INTO t VALUES ({text})" for text in strings] + [more, "INSERT INTO t SELECT text FROM batch"]
    spec = database.pipeline(steps=[{"join": {"with": "one", "using": "id"}}], sql=sql)
    query = 'SELECT 1 AS id, "a${V}" AS text FROM (SELECT \'${V}\' AS "a${V}") AS q'
    spec["tables"] = {"one": database.address | {"query": query, "schema": "id BIGINT, text STRING"}}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    want = [text.format(value) for text in strings.values()] + [value, value]
    assert sorted(database.column("SELECT text FROM t")) == sorted(want)


def test_an_exported_job_escapes_the_value_that_it_finds(ws, value):
    """weir reads the SQL that the job would hand to Spark."""
    texts = [text for text in STRINGS if "file:" not in text]
    ws.pipeline(copy_pipeline(steps=[{"select": [f"{text} AS `{at}${{V}}`" for at, text in enumerate(texts)]}]))
    job = ast.parse(ws.weir("export", "spark", "--state-dir", "state", PIPELINE, env={"V": "another"}).stdout)
    (call,) = (node for node in ast.walk(job) if getattr(getattr(node, "func", None), "attr", None) == "selectExpr")
    with mock.patch.dict(os.environ, V=value):
        items = [eval(ast.unparse(argument), {"os": os}) for argument in call.args]
    ws.pipeline(copy_pipeline(steps=[{"select": items}]))
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    assert ws.output() == [{f"{at}{value}": STRINGS[text].format(value) for at, text in enumerate(texts)}]
