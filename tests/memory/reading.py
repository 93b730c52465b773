"""What the tests of sources share. The sink gets little, so that what is measured is the reading."""

from harness import copy_pipeline
from resident import LIMIT

WIDE = ", ".join(f"c{number} STRING" for number in range(1000))
ITEMS = "id INT, items ARRAY<STRUCT<{}>>".format(", ".join(f"f{number} STRING" for number in range(100)))
# It reads each of WIDE's columns.
ANY_OF_WIDE = "coalesce({})".format(", ".join(f"c{number}" for number in range(1000)))


def summing(schema, value, **source):
    """A pipeline whose last row has the number of rows, and the sum of `value` over them."""
    steps = [{"aggregate": {"compute": ["count(*) AS n", f"sum({value}) AS total"]}}]
    spec = copy_pipeline(schema, steps, source, memory_limit=LIMIT)
    spec["sources"]["events"] = {name: given for name, given in spec["sources"]["events"].items() if given is not None}
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": "update"}
    return spec


def sums(result):
    return result.rows[-1]["n"], result.rows[-1]["total"]


def with_items(number, count):
    """A JSON record for ITEMS, of which every item takes 3 bytes here and 1,700 in columns."""
    return f'{{"id":{number},"items":[' + ",".join(["{}"] * count) + "]}"


def assert_too_large(ws, count=1):
    messages = [row["message"] for row in ws.rejects()]
    assert len(messages) == count and all(f"memory_limit ({LIMIT})" in message for message in messages), messages
