"""What a disk may hold after a power cut, given the trace that disk_shim.c wrote.

Only what POSIX promises is kept for certain. A file's bytes are safe once it was synced, and a name once its folder
was. Of the rest, any sector and any naming may have reached the disk, in any order; a rename is atomic. After a failed
sync, the bytes stay in the cache but never reach the disk, as on Linux.
"""

import os
import shutil
from collections import namedtuple
from pathlib import Path

SECTOR = 512
CHANGES = {"create", "mkdir", "write", "truncate", "sync", "rename", "link", "remove"}

Event = namedtuple("Event", "what inode number path data")


def read_trace(path):
    text, at, events = path.read_bytes() if path.exists() else b"", 0, []
    while (end := text.find(b"\n", at)) >= 0:
        what, *numbers = text[at:end].decode().split()
        inode, number, path_length, data_length = map(int, numbers)
        middle, at = end + 1 + path_length, end + 1 + path_length + data_length
        if at > len(text):
            break
        events.append(Event(what, inode, number, os.path.normpath(text[end + 1 : middle].decode()), text[middle:at]))
    return events


def put(contents, offset, data):
    """`data` is None for a truncation."""
    contents.extend(bytes(max(0, offset - len(contents))))
    if data is None:
        del contents[offset:]
    else:
        contents[offset : offset + len(data)] = data


class File:
    def __init__(self, mode, contents=b""):
        self.mode, self.cached, self.safe, self.unsynced = mode, bytearray(contents), bytearray(contents), []

    def change(self, offset, data):
        put(self.cached, offset, data)
        self.unsynced.append((offset, data))

    def sync(self):
        for change in self.unsynced:
            put(self.safe, *change)
        self.unsynced = []

    def after_cut(self, survives):
        contents = bytearray(self.safe)
        for offset, data in self.unsynced:
            if not survives():
                continue
            if data is None or survives():
                put(contents, offset, data)
                continue
            put(contents, offset + len(data), b"")  # The size grew, though some sectors were not written.
            for start in range(offset - offset % SECTOR, offset + len(data), SECTOR):
                if survives():
                    put(contents, max(start, offset), data[max(0, start - offset) : start + SECTOR - offset])
        return bytes(contents)


class Folder:
    def __init__(self):
        self.cached, self.safe = {}, {}


class Disk:
    """Starts with what is in `root` now, all of it safe."""

    def __init__(self, root):
        self.root, self.by_inode = Path(root), {}
        self.unsynced = []  # Namings, oldest first. Each maps (folder, name) to a file, a folder or None.
        self.top = self._load(self.root)

    def _load(self, path):
        if not path.is_dir():
            return File(path.stat().st_mode & 0o777, path.read_bytes())
        folder = Folder()
        folder.cached = {child.name: self._load(child) for child in path.iterdir() if not child.is_socket()}
        folder.safe = dict(folder.cached)
        return folder

    def _find(self, path):
        node = self.top
        for name in Path(path).relative_to(self.root).parts:
            node = node.cached[name]
        return node

    def _name(self, *pairs):
        naming = {(self._find(Path(path).parent), Path(path).name): node for path, node in pairs}
        for (folder, name), node in naming.items():
            folder.cached[name] = node
        self.unsynced.append(naming)

    def _with_causes(self, is_chosen):
        """The chosen namings, and the earlier ones of the same names, oldest first."""
        chosen, names = [], set()
        for naming in reversed(self.unsynced):
            if is_chosen(naming) or names & naming.keys():
                chosen.append(naming)
                names |= naming.keys()
        return chosen[::-1]

    def _sync_folder(self, synced):
        chosen = self._with_causes(lambda naming: any(folder is synced for folder, _ in naming))
        for naming in chosen:
            for (folder, name), node in naming.items():
                folder.safe[name] = node
        self.unsynced = [naming for naming in self.unsynced if not any(naming is other for other in chosen)]

    def apply(self, event):
        what, inode, number, path, data = event
        node = self.by_inode.get(inode)
        if what == "create":
            self.by_inode[inode] = File(number)
            self._name((path, self.by_inode[inode]))
        elif what == "open":
            self.by_inode[inode] = self._find(path)
        elif what == "mkdir":
            self._name((path, Folder()))
        elif what == "remove":
            self._name((path, None))
        elif what == "link":
            self._name((os.path.normpath(data.decode()), self._find(path)))
        elif what == "rename":
            self._name((os.path.normpath(data.decode()), self._find(path)), (path, None))
        elif what in ("write", "truncate"):
            node.change(number, data if what == "write" else None)
        elif what == "sync":
            node.sync() if isinstance(node, File) else self._sync_folder(node)
        elif what == "fault" and data == b"sync" and number and isinstance(node, File):
            node.unsynced = []

    def _tree(self, node, entries_of, contents_of):
        if isinstance(node, File):
            return node.mode, contents_of(node)
        entries = sorted(entries_of(node).items())
        return {name: self._tree(child, entries_of, contents_of) for name, child in entries if child}

    def visible(self):
        """What other programs see now: a folder is a dict, and a file its mode and bytes."""
        return self._tree(self.top, lambda folder: folder.cached, lambda file: bytes(file.cached))

    def after_cut(self, rng=None):
        """The same after a power cut. Without `rng`, all that was not synced is lost."""
        chance = rng.choice([0.3, 0.6, 0.9]) if rng else 0

        def survives(_=None):
            return bool(chance) and rng.random() < chance

        changed = {}
        for naming in self._with_causes(survives):
            for (folder, name), node in naming.items():
                changed.setdefault(folder, dict(folder.safe))[name] = node
        return self._tree(
            self.top, lambda folder: changed.get(folder, folder.safe), lambda file: file.after_cut(survives)
        )


def lay_down(tree, path):
    """Replaces the folder at `path` with the tree."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir()
    for name, node in tree.items():
        if isinstance(node, dict):
            lay_down(node, path / name)
        else:
            (path / name).write_bytes(node[1])
            (path / name).chmod(node[0])


def files_of(tree, prefix=""):
    for name, node in tree.items():
        if isinstance(node, dict):
            yield from files_of(node, f"{prefix}{name}/")
        else:
            yield prefix + name, node[1]
