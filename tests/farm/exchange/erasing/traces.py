"""Every byte of a folder, with its Parquet and workbooks unpacked."""

import zipfile

import pyarrow.parquet as pq


def _unpacked(path):
    if path.suffix == ".parquet":
        return str(pq.read_table(path).to_pylist()).encode()
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as book:
            return b"".join(map(book.read, book.namelist()))
    return path.read_bytes()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        path.relative_to(folder).as_posix(): _unpacked(path)
        for path in files
        if not path.name.endswith(".lock")
    }


def holding(folder, *texts):
    wanted = [text.lower().encode() for text in texts]
    return [
        name for name, held in contents(folder).items() if any(w in held.lower() for w in wanted)
    ]
