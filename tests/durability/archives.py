"""A folder of archives has N.tar.xz for each checkpoint format N. With WEIR_NEW_FORMAT=N the tests make that one."""

import os
import tarfile


def versions_in(folder):
    return sorted(
        {path.name.split(".")[0] for path in folder.glob("*.tar.xz")} | {*os.environ.get("WEIR_NEW_FORMAT", "").split()}
    )


def pack(ws, names, path):
    with tarfile.open(path, "x:xz") as archive:
        for name in sorted(names):
            archive.add(
                ws / name, name, filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False)
            )
