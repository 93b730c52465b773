"""CSV as it really comes: no line is dropped on a guess, and what a source has learned holds for all its files."""

import csv
import io
import random
import re

import pytest
import yaml
from harness import copy_pipeline

AMOUNTS = "k STRING, v DECIMAL(10,3)"


def reading(ws, schema=None, **source):
    spec = copy_pipeline(schema, source={"format": "csv"} | source)
    if not schema:
        del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)


def rows(ws):
    return [{name: value for name, value in row.items() if value is not None} for row in ws.output()]


def amounts(ws):
    return {row["k"]: row["v"] for row in ws.output()}


def rejected(ws, advice):
    """The rejected records, each of which has that advice."""
    assert [reject["message"] for reject in ws.rejects() if advice not in reject["message"]] == []
    return [reject["record"] for reject in ws.rejects()]


@pytest.mark.parametrize(
    ("text", "want"),
    [
        (",city\nann,Oslo\n", {"_c0": "ann", "city": "Oslo"}),
        ("id,,name\n1,x,Ann\n", {"id": 1, "_c1": "x", "name": "Ann"}),
        ("name,city,,\nAnn,Leeds,vip,call\n", {"name": "Ann", "city": "Leeds", "_c2": "vip", "_c3": "call"}),
        ("a,b,A\n1,2,3\n", {"a0": 1, "b": 2, "A2": 3}),
        ("a,a,a0\n1,2,3\n", {"a00": 1, "a1": 2, "a02": 3}),
        ("country,2019,2020\nNO,5,6\n", {"country": "NO", "2019": 5, "2020": 6}),
        ("q1,name\na1,name1\nq1,name\n", {"q1": "a1", "name": "name1"}),
        ("name;price, net, EUR\nAnn;12,5\n", {"name": "Ann", "price, net, EUR": 12.5}),
        ("country,2026-03-01\nNO,5\n", {"country": "NO", "2026-03-01": 5}),
    ],
)
def test_an_odd_header_is_a_header(ws, text, want):
    reading(ws)
    ws.write("in/1.csv", text)
    ws.run()
    assert (rows(ws), ws.rejects()) == ([want], [])


@pytest.mark.parametrize(
    "text",
    [
        "1,Ann\n2,Bob\n",
        "Ann,1984\nBob,1990\n",
        "a,01/03/2026\nb,02/03/2026\n",
        "a;2,5\n",
        "t9\tAnn\nt10\tBob\n",
        "Ann|ann@example.org\nBob|bob@example.org\n",
    ],
)
def test_a_first_row_of_data_is_no_header_and_the_advice_works(ws, text):
    reading(ws)
    ws.write("in/1.csv", text)
    advice = re.search("looks like data, not like a header; set (.*) if it is data", ws.run(status=1).log)[1]
    reading(ws, **yaml.safe_load(advice.replace(" and ", "\n")))
    ws.run()
    assert [list(row) for row in rows(ws)] == [["_c0", "_c1"]] * text.count("\n")


def test_names_that_differ_in_letter_case_keep_their_own_values(ws):
    reading(ws)
    ws.write("in/1.csv", "a,A,b\n1,2,3\n")
    ws.run()
    ws.write("in/2.csv", "A,a,b\n2,1,3\n")
    ws.write("in/3.csv", "a,A,B,b\n1,2,4,3\n")
    ws.run()
    assert rows(ws) == [{"a0": 1, "A1": 2, "b": 3}, {"a0": 1, "A1": 2, "b": 3, "B2": 4}]
    assert rejected(ws, "an earlier file had another letter case") == ["A,a,b", "2,1,3"]


def test_header_true_says_that_numbers_are_names(ws):
    reading(ws, header=True)
    ws.write("in/1.csv", "0,1\n5,6\n")
    ws.run()
    assert rows(ws) == [{"0": 5, "1": 6}]


def test_a_file_of_the_sample_that_shares_no_name_is_rejected(ws):
    reading(ws)
    ws.write("in/1.csv", "Ann,Leeds\nBob,York\n")
    ws.write("in/2.csv", "name,city\nCy,Bath\n")
    ws.write("in/3.csv", "name,city\nDi,Hull\n")
    ws.write("in/4.csv", "name,age\nEd,3\n")
    ws.run()
    assert list(ws.output()[0]) == ["name", "city", "age", "_rescued_data"]
    assert [row["name"] for row in ws.output()] == ["Cy", "Di", "Ed"]
    assert rejected(ws, "header: false") == ["Ann,Leeds", "Bob,York"]


@pytest.mark.parametrize(
    "text", ["Sales\na;b;c\n1;2;3\n", "Sales,,\nBy,Ann,\na,b,c\n1,2,3\n", "Sales,May\nBy,Ann\na,b,c\n1,2,3\n"]
)
def test_a_title_is_skipped_only_above_known_columns(ws, text):
    reading(ws)
    ws.write("in/1.csv", text)
    assert "for a title above the header set skip_rows" in ws.run(status=1).log
    reading(ws, schema_hints="a INT")
    assert "is skipped as a title" in ws.run().log
    ws.write("in/2.csv", "Report,,\n\n" + text)
    ws.run()
    assert (rows(ws), ws.rejects()) == ([{"a": 1, "b": 2, "c": 3}] * 2, [])


def test_a_title_above_mere_text_drops_nothing(ws):
    reading(ws)
    ws.write("in/1.csv", "Sales,,\na,b,c\nx,y,z\n")
    assert "if it is a title, skip_rows" in ws.run().log
    assert [row["Sales"] for row in ws.output()] == ["a", "x"]


@pytest.mark.parametrize(("header", "first"), [("id,name,phone\n", "id"), ("", "_c0")])
def test_short_rows_are_rejected_or_padded(ws, header, first):
    text = header + "1,Ann\n2,Bob,555\n3,Cy,556\n4,D"
    reading(ws, header=bool(header))
    ws.write("in/1.csv", text)
    ws.run()
    assert rejected(ws, "if short rows only leave out empty cells, set pad_short_rows: true") == ["1,Ann", "4,D"]
    reading(ws, header=bool(header), pad_short_rows=True)
    ws.write("in/2.csv", text)
    ws.run()
    assert [(row[first], len(row)) for row in rows(ws)] == [(2, 3), (3, 3), (1, 2), (2, 3), (3, 3), (4, 2)]


def test_a_long_row_without_a_header_shifts_no_value(ws):
    reading(ws, header=False)
    ws.write("in/1.csv", "Smith, J,6\nAnn,5\nBob,7\n")
    ws.run()
    assert [row["_c1"] for row in rows(ws)] == [5, 7]
    assert rejected(ws, "must be in quotes") == ["Smith, J,6"]


def test_a_followed_log_has_one_reading_of_its_title(ws):
    reading(ws, AMOUNTS, on_change="follow")
    ws.write("in/1.csv", "Sales\nk,v\na,1\n")
    ws.run()
    assert rejected(ws, "set skip_rows") == ["Sales", "k,v", "a,1"]


def test_a_followed_log_takes_long_delimiters_and_escapes(ws):
    reading(ws, AMOUNTS, on_change="follow", delimiter="~|", escape="\\", skip_rows=1)
    log = ws.write("in/1.csv", "Sales\nv~|k\n1~|a\\~|b\n")
    ws.run()
    with log.open("a") as file:
        file.write('2~|"c\\""\n')
    ws.run()
    assert amounts(ws) == {"a~|b": 1, 'c"': 2}


@pytest.mark.parametrize("schema", [AMOUNTS, None])
@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_the_decimal_mark_is_kept(ws, schema, delimiter):
    reading(ws, schema, **({} if schema or delimiter == ";" else {"schema_hints": "v DOUBLE"}))
    # The first file shows no mark, and the last the wrong one.
    for name, lines in enumerate(["a;1,250\nb;1.250", "c;12,5", "d;2,500", "e;3.5\ng;7"]):
        ws.write(f"in/{name}.csv", f"k;v\n{lines}\n".replace(";", delimiter))
    assert "its numbers have decimal commas" in ws.run("--threads", "4").log
    ws.write("in/5.csv", "k;v\nh;1.250\ni;3,125\n".replace(";", delimiter))
    ws.write("in/6.csv", "k;v\nf;4,000\nl;0.5\n".replace(";", delimiter))
    ws.write("in/7.csv", "k,v\nj,1.250\n")
    ws.run()
    assert amounts(ws) == {"a": 1.25, "c": 12.5, "d": 2.5, "g": 7, "i": 3.125}
    assert [record[0] for record in rejected(ws, "decimal_mark")] == list("behflj")


@pytest.mark.parametrize("threads", ["1", "4"])
def test_the_earliest_file_decides_with_any_thread_count(ws, threads):
    reading(ws, AMOUNTS)
    for name in range(70):
        ws.write(f"in/{name:02}.csv", f"k;v\n{name};{'1,250' if name < 31 else '1,25' if name == 31 else '1.25'}\n")
    ws.run("--threads", threads)
    assert amounts(ws) == {str(name): 1.25 for name in range(32)}
    assert len(rejected(ws, "this file has decimal points")) == 38


@pytest.mark.parametrize("source", [{}, {"header": False, "delimiter": ";"}, {"on_change": "follow"}])
def test_a_number_with_two_meanings_is_rejected(ws, source):
    header = "k;v\n" if source.get("header", True) else ""
    reading(ws, AMOUNTS, **source)
    ws.write("in/1.csv", f"{header}a;1.250\nb;980\n")
    ws.run()
    assert rejected(ws, "that may be a fraction or thousands") == ["a;1.250"]
    ws.write("in/2.csv", f"{header}c;0.5\n")
    ws.run()
    ws.write("in/3.csv", f"{header}d;1.250\n")
    ws.run()
    assert amounts(ws) == {"b": 980, "c": 0.5, "d": 1.25}


def test_a_column_takes_its_type_from_its_first_value_and_loses_none(ws):
    reading(ws)
    ws.write("in/1.csv", "late,gap,region,ts\n,NA,NA,2026-03-01 12:00:00.123456789\nNULL,1,NA,\n")
    assert "late VOID, gap BIGINT, region STRING, ts STRING" in ws.run().log
    ws.write("in/2.csv", "late,gap\nNA,None\n")
    ws.write("in/3.csv", "late\n9\n")
    ws.run()
    first = {"region": "NA", "ts": "2026-03-01 12:00:00.123456789"}
    assert rows(ws) == [first, {"gap": 1, "region": "NA"}, {}, {"late": 9}]


def test_each_inferred_column_has_its_own_pattern(ws):
    reading(ws, date_format={"d": "yyyyMMdd"}, timestamp_format={"t": "epoch_millis"})
    ws.write("in/1.csv", "D,t,n\n20260301,1000,20260301\n")
    ws.run()
    assert rows(ws) == [{"D": "2026-03-01", "t": "1970-01-01T00:00:01.000Z", "n": 20260301}]


def test_quoted_nulls_are_kept(ws):
    reading(ws, "k STRING, n INT")
    ws.write("in/1.csv", '"k","n"\n"",""\n')
    ws.write("in/2.csv", '"k","n"\n"","2"\n')
    ws.run()
    ws.write("in/3.csv", '"k","n"\n"",""\n')
    ws.write("in/4.csv", '"k","n"\n"",4\n')
    ws.run()
    assert rows(ws) == [{}, {"n": 2}, {}, {"k": "", "n": 4}]


def test_a_declared_schema_does_not_follow_the_data(ws):
    reading(ws, AMOUNTS)
    assert "follows the data" not in ws.weir("explain", "pipeline.yaml").stdout


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|", "~|~"])
def test_stray_quotes_merge_no_rows_and_real_cells_stay_whole(ws, delimiter):
    rng = random.Random(delimiter)
    notes = ["plain", "12 Main St\nLeeds, UK", "a, b\nc, d\r\ne, f", 'say "hi"\n\nbye', "Error\n\tat x\n\tat y"]
    text, want, strays = io.StringIO(), [], []
    writer = csv.writer(text, delimiter="\x01", lineterminator="\n")
    for i in range(0, 12_000, 4):
        if rng.random() < 0.9:
            want.append({"id": i, "title": rng.choice(notes), "note": rng.choice(notes)})
            writer.writerow(want[-1].values())
            continue
        between = [{"id": i + 1 + j, "title": "x", "note": "y"} for j in range(rng.randrange(3))]
        strays.append(rng.choice([f'{i}\x01"Home\x01y', f'{i}\x01x\x01"Home']))
        strays.append(rng.choice([f'{i + 3}\x01Big 12"\x01y', f'{i + 3}\x01x\x01Big 12"']))
        text.write("".join([strays[-2] + "\n", *(f"{row['id']}\x01x\x01y\n" for row in between), strays[-1] + "\n"]))
        want += between
    reading(ws, "id INT, title STRING, note STRING", delimiter=delimiter)
    ws.write("in/1.csv", ("id\x01title\x01note\n" + text.getvalue()).replace("\x01", delimiter).encode())
    ws.run("--threads", "3")
    assert ws.output() == want
    assert rejected(ws, "multi_line: true") == [line.replace("\x01", delimiter) for line in strays]


@pytest.mark.parametrize("source", [{}, {"multi_line": True}])
def test_a_cell_that_could_be_rows_is_mentioned(ws, source):
    reading(ws, "title STRING", **source)
    ws.write("in/1.csv", 'title\nPlain\n"Home\nBig 12"\n')
    assert ("on line 3 of" in ws.run().log) == (not source)
    assert rows(ws) == [{"title": "Plain"}, {"title": "Home\nBig 12"}]


def test_export_follows_what_was_inferred(ws):
    reading(ws, delimiter=";")
    ws.write("in/1.csv", "k;v\na;\n")
    ws.run()
    export = ("export", "spark", "--state-dir", "state", "pipeline.yaml")
    assert "k STRING, v STRING" in ws.weir(*export).stdout
    ws.write("in/2.csv", "k;v\nb;1,5\n")
    ws.run()
    assert "its files have decimal commas" in ws.weir(*export, status=78).log


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"pad_short_rows": True}, "Spark pads a short row only"),
        ({"quote": "", "escape": "\\"}, "Spark takes an escape only inside quotes"),
    ],
)
def test_export_refuses_what_spark_cannot_read(ws, source, message):
    reading(ws, AMOUNTS, **source)
    assert message in ws.weir("export", "spark", "pipeline.yaml", status=78).log


def test_export_translates_delimiters_and_single_lines(ws):
    reading(ws, AMOUNTS, delimiter="||", multi_line=False)
    job = ws.weir("export", "spark", "pipeline.yaml").stdout
    assert '.option("sep", "||")' in job and '.option("multiLine", False)' in job
    assert "the schema stays as it is now" not in job


ORDERS = "id BIGINT, kind STRING, amount DOUBLE, email STRING"


def test_short_rows_above_a_header_are_no_title(ws):
    reading(ws, ORDERS)
    above = ["7,sms,10.5", "A8,post,,", "x,y,z"]
    ws.write("in/1.csv", "\n".join(["Orders", "Exported,2026-03-01", *above, "id,kind,amount,email", "1,a,2,b\n"]))
    ws.run()
    assert (rejected(ws, "header"), [row["id"] for row in rows(ws)]) == (above, [1])


@pytest.mark.parametrize("schema", [ORDERS, None])
def test_a_value_that_spells_a_columns_name_makes_no_header(ws, schema):
    reading(ws, schema)
    ws.write("in/1.csv", "id,kind,amount,email\n1,sms,2.5,a@example.com\n")
    ws.run()
    ws.write("in/2.csv", "2,email,3.5,b@example.com\n3,sms,4.5,c@example.com\n")
    ws.write("in/3.csv", "email,id\nd@example.com,4\n")
    ws.run()
    assert [(row["id"], row["email"]) for row in rows(ws)] == [(1, "a@example.com"), (4, "d@example.com")]
    assert rejected(ws, "looks like data") == ["2,email,3.5,b@example.com", "3,sms,4.5,c@example.com"]


def test_a_step_never_gets_the_cell_of_a_name_in_another_letter_case(ws):
    spec = copy_pipeline(None, [{"select": "id, T"}], {"format": "csv"})
    del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    ws.write("in/1.csv", "id,t\n1,10\n")
    ws.run()
    ws.write("in/2.csv", "id,T,t\n2,30,20\n")
    ws.run()
    assert rows(ws) == [{"id": 1, "T": 10}] and "2,30,20" in rejected(ws, "the header has 'T' beside 't'")


def test_a_decimal_point_that_may_part_thousands_is_warned_of(ws):
    reading(ws, AMOUNTS)
    ws.write("in/1.csv", "k\tv\na\t1.250\n")
    assert "is taken for a decimal point" in ws.run().log
    assert amounts(ws) == {"a": 1.25}


def test_a_word_for_null_above_numbers_is_a_doubtful_name(ws):
    reading(ws)
    ws.write("in/1.csv", "ann,NA\nbob,12\n")
    assert "is taken for the header" in ws.run().log
