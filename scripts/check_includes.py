#!/usr/bin/env python3
"""Checks that each source folder includes only itself and the folders before it. Run it from the repository's root."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A file belongs to the longest entry that its path starts with. An entry with `*` stands for each folder at that
# place which has no entry of its own, and none of those may include another.
ORDER = [
    *(f"core/{name}" for name in ("base", "os", "data", "text", "time", "values", "json", "net")),
    "config",
    "state",
    "engine/expr",
    "engine",
    *(f"engine/{name}" for name in ("rescue", "scratch", "operators", "sql", "plan", "run")),
    *(f"connectors/common/formats{name}" for name in ("/registry", "", "/debezium", "/*")),
    *(f"connectors/common/{name}" for name in ("storage", "storage/*", "staging", "merge", "lake", "database")),
    "connectors/*",
    "connectors",
    "daemon/service",
    "daemon/cli",
    "daemon",
]
# These count as part of the folder above them, although that has an entry with `*`.
NESTED = ["connectors/common/formats/records", "connectors/common/formats/inference", "connectors/common"]
# Headers that a folder may not include, although they come before it, and why.
HIDDEN = [
    ("connectors/", "state/checkpoint.h", "connectors see the checkpoint only through state/kv.h"),
    ("connectors/", "engine/(plan|run)/.*", "connectors see the engine only through engine/connector.h"),
]


def unit_of(path: Path) -> tuple[int, Path] | None:
    """The rank and the folder to which a file belongs. None for a subfolder that has yet to be put in order."""
    for folder in path.parents[:-1]:
        if str(folder) in ORDER:
            is_ordered = folder == path.parent or len(folder.parts) > 1 or str(folder) == "engine"
            return (ORDER.index(str(folder)), folder) if is_ordered else None
        if f"{folder.parent}/*" in ORDER and str(folder) not in NESTED:
            return ORDER.index(f"{folder.parent}/*"), folder
    return None


def violations(path: Path) -> Iterator[str]:
    own = unit_of(path)
    if not own:
        yield f"{path}: its folder is not in ORDER, in {sys.argv[0]}"
        return
    for number, line in enumerate(path.read_text().split("\n"), 1):
        found = re.match(r'\s*#\s*include\s*"([^"]+)"', line)
        if not found:
            continue
        other = None if ".." in found[1] else unit_of(Path(found[1]))
        if not other:
            yield f"{path}:{number}: {found[1]} must be a path from the root, inside a source folder"
        elif other[0] >= own[0] and other[1] != own[1]:
            yield f"{path}:{number}: {own[1]}/ may not include {found[1]}; move what both need to a folder before them"
        for folder, headers, reason in HIDDEN:
            if str(path).startswith(folder) and re.fullmatch(headers, found[1]):
                yield f"{path}:{number}: {reason}"


if __name__ == "__main__":
    roots = sorted({entry.split("/")[0] for entry in ORDER})
    paths = [path for root in roots for path in sorted(Path(root).rglob("*.[ch]"))]
    if not paths:
        sys.exit("no source files here; run this from the repository's root")
    sys.exit("\n".join(problem for path in paths for problem in violations(path)) or None)
