#!/usr/bin/env python3
"""Checks that each source folder includes only itself and the folders before it.

check_includes.py FOLDER...
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def violations(folders: list[str]) -> Iterator[str]:
    for rank, folder in enumerate(folders):
        allowed = folders[: rank + 1]
        for path in sorted(Path(folder).rglob("*.[ch]")):
            for number, line in enumerate(path.read_text().split("\n"), 1):
                found = re.match(r'\s*#\s*include\s*"([^"]+)"', line)
                if found and (found[1].split("/")[0] not in allowed or ".." in found[1]):
                    yield f"{path}:{number}: {found[1]} must be a path from the root, inside {', '.join(allowed)}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(sys.argv[1:])) or None)
