"""Runs the fuzz targets, each on first inputs that are made here. What they find is kept in build/fuzz/.

make fuzz                              each for ten minutes
make fuzz ARGS='--seconds 60 json csv'
"""

import argparse
import datetime
import decimal
import io
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from avro_samples import array, logical, record
from delta_samples import field, metadata, protocol, roaring, z85
from harness import ROOT

FOLDER = ROOT / "build/fuzz"
CASES = [yaml.safe_load(path.read_text()) for path in sorted(ROOT.glob("tests/conformance/*/*.yaml"))]
PIPELINES = [case["pipeline"] for case in CASES if "pipeline" in case]
ROW = {"n": 1, "s": "é\n", "x": 0.5, "d": decimal.Decimal("1.250"), "b": True, "raw": b"ab", "xs": [1, None]}
ROW |= {"ts": datetime.datetime(2026, 3, 1, tzinfo=datetime.timezone.utc), "day": datetime.date(2026, 3, 1)}
ROW |= {"p": {"a": 1, "q": [{"z": "z"}]}}


def with_choices(texts, count, size=b""):
    return [bytes([choice]) + size + text for text in texts for choice in range(count)]


def json_inputs():
    line = json.dumps(ROW | {"raw": "YWI=", "m": {"k": 1}}, default=str)
    texts = [f"{line}\n{{}}\n", f"[{line},\n{line}]", json.dumps({"n": 1, "p": {"a": 2}}, indent=1)]
    return with_choices([*(text.encode() for text in texts), texts[0].encode("utf-16")], 4, b"\7")


def csv_inputs():
    texts = ['n,s,x,d,b,ts,day\n1,"a""\nb",1e3,1.25,true,2026-03-01 12:00,2026-03-01\n', "Title\r\nn;x\r\n1;1,5\r\n"]
    return with_choices([*(text.encode() for text in texts), "sep=|\nn|s\n1|é".encode("utf-16")], 4, b"\7")


def avro_inputs():
    inner = record("P", a="int", q=array(record("Q", z="string")))
    schema = record(
        n="int", s=["null", "string"], x="double", b="boolean", raw="bytes", xs=array(["null", "long"]), p=inner
    )
    more = {"d": logical("bytes", "decimal", precision=20, scale=3), "ts": logical("long", "timestamp-micros")}
    more |= {"m": {"type": "map", "values": "float"}, "e": {"type": "enum", "name": "E", "symbols": ["A"]}}
    schema["fields"] += [{"name": name, "type": kind} for name, kind in more.items()]
    for codec in ("null", "deflate", "snappy"):
        out = io.BytesIO()
        fastavro.writer(out, schema, [ROW | {"m": {"k": 1.0}, "e": "A"}] * 2, codec, sync_marker=bytes(16))
        yield from with_choices([out.getvalue()], 2)


def parquet_inputs():
    table = pa.Table.from_pylist([ROW, {}, ROW])
    table = table.append_column("m", pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int32())))
    encodings = {"n": "DELTA_BINARY_PACKED", "s": "DELTA_BYTE_ARRAY", "x": "BYTE_STREAM_SPLIT", "b": "RLE"}
    plain = {"use_dictionary": False, "column_encoding": encodings | {"raw": "DELTA_LENGTH_BYTE_ARRAY"}}
    old = {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False, "compression": "snappy"}
    for options in ({}, plain | {"data_page_version": "2.0"}, old):
        for name in table.column_names:
            out = io.BytesIO()
            pq.write_table(table.select([name]), out, **{"compression": "none", "store_schema": False} | options)
            yield out.getvalue()


def delta_inputs():
    vector = roaring([1, 65_001])
    inline = {"storageType": "i", "pathOrInlineDv": z85(vector), "sizeInBytes": len(vector), "cardinality": 2}
    stats = {"numRecords": 3, "minValues": {"d": 1.5, "s": "a"}, "maxValues": {"d": 2}, "nullCount": {"d": 0}}
    add = {"path": "a%20b", "size": 1, "modificationTime": 1, "dataChange": True, "deletionVector": inline}
    add |= {"partitionValues": {"t": "2026-03-01 12:00:00"}, "stats": json.dumps(stats)}
    kinds = {"t": "timestamp", "d": "decimal(5,2)", "s": "string", "a": {"type": "array", "elementType": "long"}}
    for mapping in ("none", "name"):
        columns = [field(name, kind, name, number + 1) for number, (name, kind) in enumerate(kinds.items())]
        table = metadata(*columns, partition_by=["t"], configuration={"delta.columnMapping.mode": mapping})
        actions = [protocol("deletionVectors", "columnMapping"), table, {"add": add}, {"remove": {"path": "b"}}]
        yield "".join(json.dumps(action) + "\n" for action in actions).encode()


def sql_inputs():
    queries = [stream["sql"] for one in PIPELINES for stream in one.get("streams", {}).values() if "sql" in stream]
    constants = "'a,b' AS s, 3 AS i, 2 AS j, 1.5 AS d, array(1, 2) AS xs, DATE '2026-03-01' AS day"
    entries = [entry["expr"] for case in CASES for entry in case.get("expressions", [])]
    queries += [f"SELECT {entry} FROM events" for entry in entries] + [f"SELECT {constants} FROM events"]
    return [bytes([number % 3]) + query.encode() for number, query in enumerate(queries)]


INPUTS = {
    "json": json_inputs,
    "csv": csv_inputs,
    "avro": avro_inputs,
    "parquet": parquet_inputs,
    "delta": delta_inputs,
    "sql": sql_inputs,
    "yaml": lambda: (
        [yaml.safe_dump(one, width=999).encode() for one in PIPELINES]
        + [path.read_bytes() for path in ROOT.glob("examples/*/*.yaml")]
    ),
    "schema": lambda: (
        [case["schema"].encode() for case in CASES if "schema" in case] + [b"`a b`: INT NOT NULL COMMENT 'c'"]
    ),
    "time": lambda: [
        b"yyyy-MM-dd'T'HH:mm:ss.SSSXXX\0002026-03-08T02:30:00.123+01:00",
        b"EEE d MMM yy[ hh a] VV\0001 Jan 26 Europe/Berlin",
        b"D Q\0001 02:03:04.5",
        b"\0001 hour 30 minutes",
    ],
    "state": lambda: [b"\xf0\xff\x00\x01"],
}


def fuzz(name, seconds):
    corpus, log = FOLDER / "corpus" / name, FOLDER / f"{name}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, contents in enumerate(INPUTS[name]()):
        (corpus / f"first-{number}").write_bytes(contents)
    flags = [f"-max_total_time={seconds}", "-max_len=4096", "-timeout=30", f"-artifact_prefix={FOLDER}/{name}-"]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, log.open("w") as output:
        status = subprocess.call([FOLDER / "targets" / name, *flags, corpus], cwd=scratch, stderr=output)
    print(f"{name}: {f'FAILED, see {log}' if status else log.read_text(errors='replace').splitlines()[-1]}", flush=True)
    return status


if __name__ == "__main__":
    assert INPUTS.keys() == {path.stem for path in Path(__file__).parent.glob("*.c")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(INPUTS))
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    with ThreadPoolExecutor(args.jobs) as pool:
        sys.exit(any(list(pool.map(lambda name: fuzz(name, args.seconds), args.names))))
