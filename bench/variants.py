"""Run the pipelines in workloads/ on input that is spelled or spread otherwise. It needs no Spark.

    make bench-variants
    make bench-variants ARGS='shuffled wide --workloads yahoo'

Each figure is the variant's input bytes a second over those of the plain input, in runs that alternate with it. Exits 1
where a variant that only respells the events gives another result.
"""

from __future__ import annotations

import argparse
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from engines import SCRATCH, WORKLOADS, Spec, median_of, run_weir, time_weir, workload, workspace
from events import ISO, ROWS_PER_FILE, generate

FILES = 8
COLUMNS = ["event_id", "user_id", "page", "ad_id", "ad_type", "event_type", "price", "ip", "ts"]
VALUES = {name: f"to_json({name})" for name in COLUMNS} | {"ts": f"to_json(strftime(moment, {ISO}))"}
# Added to the nine, in turn: a count, a word, a measure, a flag.
MORE_KINDS = [
    ("BIGINT", "hash(n * 128 + {}) % 100000"),
    ("STRING", "to_json('v' || hash(n * 128 + {}) % 1000)"),
    ("DOUBLE", "hash(n * 128 + {}) % 100000 / 100"),
    ("BOOLEAN", "hash(n * 128 + {}) % 2 = 0"),
]
MORE = {f"extra_{i}": (MORE_KINDS[i % 4][0], MORE_KINDS[i % 4][1].format(i)) for i in range(100 - len(COLUMNS))}


def chance(salt: int, percent: int) -> str:
    return f"hash(n * 128 + {salt}) % 100 < {percent}"


def members(values: dict[str, str], colon: str = ":") -> list[str]:
    return [f"""'"{name}"{colon}' || ({value})""" for name, value in values.items()]


def object_of(parts: list[str], opening: str = "{", comma: str = ",", closing: str = "}") -> str:
    """A part that is null is left out."""
    return f"'{opening}' || concat_ws('{comma}', {', '.join(parts)}) || '{closing}'"


def shuffled() -> str:
    ranked = ", ".join(f"{{rank: hash(n * 128 + {salt}), member: {one}}}" for salt, one in enumerate(members(VALUES)))
    return f"'{{' || array_to_string([x.member FOR x IN list_sort([{ranked}])], ',') || '}}'"


def missing() -> str:
    optional = ["page", "ad_id", "ad_type", "event_type", "price", "ip"]
    return object_of(members(VALUES | {n: f"if({chance(i, 25)}, NULL, {VALUES[n]})" for i, n in enumerate(optional)}))


def escaped() -> str:
    words = r"""['caf\u00e9', 'Größe', '東京の店', '\"quoted\"', 'two\nlines', 'party 🎉', 'plain']"""
    page = rf"""'"' || replace(page, '/', '\/') || '\/' || {words}[(hash(n * 128) % 7)::INT + 1] || '"'"""
    return object_of(
        members(VALUES | {"page": page, "ad_type": f"to_json(if({chance(1, 50)}, 'große ', '') || ad_type)"})
    )


def nested() -> str:
    tags = "to_json(['new', 'sale', 'mobile'][:(hash(n * 128) % 4)::INT])"
    user = object_of(
        members({"id": VALUES["user_id"], "device": object_of(members({"ip": VALUES["ip"], "tags": tags}))})
    )
    ad = object_of(members({"id": VALUES["ad_id"], "type": VALUES["ad_type"], "price": VALUES["price"]}))
    flat = {name: VALUES[name] for name in ("event_id", "page", "event_type", "ts")}
    return object_of(members({"user": user, "ad": ad} | flat))


def hot() -> str:
    constants = {"event_id": "to_json(md5('hot')[:20])", "user_id": "'7'", "ad_id": "to_json(md5('ad7')[:16])"}
    return object_of(members(VALUES | {n: f"if({chance(0, 50)}, {hot}, {VALUES[n]})" for n, hot in constants.items()}))


@dataclass
class Variant:
    line: Callable[[], str]
    same_result: bool = False
    rows: int = ROWS_PER_FILE
    schema: Callable[[str], str] = str
    first_steps: list[Spec] = field(default_factory=list)
    gives_nothing_in: str = ""  # A workload whose last filter no key passes, with so few rows.

    def lines_of(self, events: str) -> str:
        return f"(SELECT {self.line()} FROM ({events}))"

    def pipeline(self, name: str) -> Spec:
        pipeline = workload(name)
        source = pipeline["sources"]["events"]
        source["schema"] = self.schema(source["schema"])
        for stream in pipeline.get("streams", {}).values():
            stream["steps"] = self.first_steps + stream["steps"]
        return pipeline


NESTED_SCHEMA = (
    "user STRUCT<id BIGINT, device STRUCT<ip STRING, tags ARRAY<STRING>>>, ad STRUCT<id STRING, type STRING, price DOUBLE>, "
    "event_id STRING, page STRING, event_type STRING, ts TIMESTAMP"
)
FLATTEN = {"set": {"user_id": "user.id", "ad_id": "ad.id", "ad_type": "ad.type", "price": "ad.price"}}
VARIANTS = {
    "shuffled": Variant(shuffled, same_result=True),
    "missing": Variant(missing),
    "spaces": Variant(lambda: object_of(members(VALUES, " : "), "{ ", " , ", " }"), same_result=True),
    "escaped": Variant(escaped),
    "nested": Variant(nested, schema=lambda _: NESTED_SCHEMA, first_steps=[FLATTEN]),
    "wide": Variant(
        lambda: object_of(members(VALUES | {name: value for name, (_, value) in MORE.items()})),
        rows=ROWS_PER_FILE // 8,
        gives_nothing_in="sliding",
        schema=lambda plain: ", ".join([plain, *(f"{name} {kind}" for name, (kind, _) in MORE.items())]),
    ),
    "hot": Variant(hot),
}


def size_of(data: Path) -> int:
    return sum(path.stat().st_size for path in (data / "events").iterdir())


def compare(weir: Path, variant: Variant, name: str, data: Path, plain: Path, repeat: int) -> float:
    sides = [(plain, workload(name)), (data, variant.pipeline(name))]
    first = [run_weir(weir, workspace(SCRATCH, *side)) for side in sides]
    is_empty = first[1].rows == 0
    if is_empty != (name == variant.gives_nothing_in) or (variant.same_result and not first[1].agrees_with(first[0])):
        sys.exit(f"{name} on {data.name} gave {first[1].rows:,} rows, and not the right ones")
    rounds = [[time_weir(weir, workspace(SCRATCH, *side)) for side in sides] for _ in range(repeat)]
    usual, varied = (median_of(list(runs)).seconds for runs in zip(*rounds))
    return size_of(data) / varied / (size_of(plain) / usual)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(VARIANTS), help=", ".join(VARIANTS))
    parser.add_argument("--workloads", nargs="+", default=WORKLOADS)
    parser.add_argument("--weir", required=True, type=lambda text: Path(text).resolve())
    parser.add_argument("--repeat", type=int, default=3, help="runs of each; the median counts")
    parser.add_argument("--keep", action="store_true", help="keep the input for the next run, 3 GB in all")
    args = parser.parse_args()
    plain = SCRATCH / f"data-{FILES}"
    generate(plain, FILES)
    print(" " * 9 + "".join(f"{name:>9}" for name in args.workloads))
    for name in args.names:
        variant, data = VARIANTS[name], SCRATCH / f"variant-{name}"
        generate(data, FILES, variant.lines_of, variant.rows)
        ratios = [compare(args.weir, variant, one, data, plain, args.repeat) for one in args.workloads]
        print(f"{name:9}" + "".join(f"{ratio:9.2f}" for ratio in ratios), flush=True)
        if not args.keep:
            shutil.rmtree(data)


if __name__ == "__main__":
    main()
