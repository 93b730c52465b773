"""The examples that Spark prints for DESCRIBE FUNCTION EXTENDED, for every function that weir lists."""

import re

from comparing import SPARK_ERRORS

# Spark has these as syntax, without an entry of their own.
UNDESCRIBED = set()
# Only their types can be compared.
VARYING = re.compile(
    r"\b(rand|randn|random|uuid|now|curdate|localtimestamp)\(|current_(date|timestamp)|unix_timestamp\(\)"
)
# What weir lacks, as docs/sql.md says. An example with one of these must be refused; none may give a wrong result.
LACKING = re.compile(r"NOTHING")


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
    for statement in re.findall(r"^\s*> (.*?);?$(?=\n(?!.*(?:FROM|VALUES)))", text + "\n", re.MULTILINE | re.DOTALL):
        if setting := re.match(r"SET (\S+?)\s*=\s*(\S+)", statement):
            zone = setting[2] if setting[1].endswith("timeZone") else zone
            escapes = setting[2] == "false" if setting[1].endswith("escapedStringLiterals") else escapes
        elif escapes:
            examples.append((" ".join(statement.split("\n")), zone))
    return examples
