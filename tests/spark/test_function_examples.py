"""The examples that Spark prints for DESCRIBE FUNCTION EXTENDED, for every function that weir lists."""

import re
from collections import defaultdict

import conform
from comparing import SPARK_ERRORS, Refused, shown, spark_rows, weir_rows

# Spark has these as syntax, without an entry of their own.
UNDESCRIBED = {"[]", "timestampadd", "timestampdiff"}
# Only their types can be compared.
VARYING = re.compile(
    r"\b(rand|randn|random|uuid|now|curdate|localtimestamp)\(|current_(date|timestamp)|unix_timestamp\(\)|mode\(col, false"
)
# What weir lacks, as docs/sql.md says. An example with one of these must be refused; none may give a wrong result.
LACKING = re.compile(r"TIME'|\(DISTINCT |WITHIN GROUP|\b(rand|randn|random)\(\w")


def listed_functions(ws):
    names = set()
    for line in ws.weir("reference", "functions").stdout.split("\n"):
        if entry := re.match(r"- `(.+?)\(", line):
            names |= {entry[1], *re.findall(r"`(\w+)`", line.partition(" Also ")[2])}
    return sorted(names)


def examples_of(spark, name):
    """Each as its query and its time zone; None when Spark does not know the function."""
    try:
        lines = spark.sql(f"DESCRIBE FUNCTION EXTENDED `{name}`").collect()
    except SPARK_ERRORS:
        return None
    examples, zone, escapes = [], "UTC", True
    text = "\n".join(line[0] for line in lines)
    for statement in re.findall(
        r"^ *> (.*(?:\n *(?:FROM|VALUES|AS) .*)*?)(?:;|$(?!\n *(?:FROM|VALUES|AS) )) *$", text, re.MULTILINE
    ):
        if setting := re.match(r"SET (\S+?)\s*=\s*(\S+)", statement):
            zone = setting[2] if setting[1].endswith("timeZone") else zone
            escapes = setting[2] == "false" if setting[1].endswith("escapedStringLiterals") else escapes
        elif escapes:
            examples.append((" ".join(statement.rstrip("; ").split("\n")), zone))
    return examples


def table_of(spark, query):
    """The query over `t`, and t's schema and rows. `t` takes the place of its VALUES, or has one row."""
    values = re.search(r"FROM (VALUES .*\w\(\w+(, ?\w+)*\))", query)
    if not values:
        return f"{query} FROM t", "one INT", '{"one": 1}\n'
    frame = spark.sql(f"SELECT * FROM {values[1]}")
    schema = ", ".join(f"{name} {'INT' if kind == 'void' else kind}" for name, kind in frame.dtypes)
    # toJSON spells intervals wrongly.
    texts = frame.select([frame[name].cast("string") if "interval" in kind else name for name, kind in frame.dtypes])
    return query.replace(values[1], "t"), schema, "".join(line + "\n" for line in texts.toJSON().collect())


def agree(query, ours, theirs):
    if VARYING.search(query):
        return [[type(value) for value in row.values()] for row in ours] == [
            [type(value) for value in row.values()] for row in theirs
        ]
    if "collect_set" in query:
        ours, theirs = ([{"c0": sorted(row["c0"])} for row in rows] for rows in (ours, theirs))
    return conform.same(*(sorted(rows, key=shown) for rows in (ours, theirs)))


def test_every_listed_function_gives_the_results_of_sparks_examples(spark, ws):
    described = {name: examples_of(spark, name) for name in listed_functions(ws)}
    assert {name for name, examples in described.items() if examples is None} == UNDESCRIBED
    runs = defaultdict(list)
    for query, zone in sorted({example for examples in described.values() for example in examples or ()}):
        spark.conf.set("spark.sql.session.timeZone", zone)
        try:
            frame = spark.sql(query)
            names = [f"c{number}" for number in range(len(frame.columns))]
            theirs = spark_rows(frame.toDF(*names))
        except SPARK_ERRORS:
            theirs, names = [], ["c0"]
        over_t, schema, rows = table_of(spark, query)
        mode = "complete" if theirs and "Aggregate" in frame._jdf.queryExecution().analyzed().toString() else "append"
        runs[schema, rows, mode, zone].append((query, f"SELECT * FROM ({over_t}) AS q({', '.join(names)})", theirs))

    differences, equal = [], 0
    for (schema, rows, mode, zone), examples in runs.items():
        results = weir_rows(ws, [example[1] for example in examples], schema, rows, mode, zone)
        for (query, _, theirs), ours in zip(examples, results):
            if isinstance(ours, Refused) and (not theirs or LACKING.search(query)):
                continue
            if isinstance(ours, Refused) or not agree(query, ours, theirs):
                differences.append(f"{query}: weir {shown(ours)}, Spark {shown(theirs)}")
            equal += 1
    print(f"{equal} examples of {len(described)} functions were compared")
    assert not differences, "\n".join(differences)
    assert equal > 1.5 * len(described)
