"""A program that turns the workbook on its input into pickled tabs of text, or into a complaint.

The library holds a tab as a full grid, and aborts its process if that does not fit. One stray
cell in a file of a few hundred bytes is enough, so it gets a process of its own, with a limit.
"""

import io
import pickle
import resource
import sys

from python_calamine import CalamineError, CalamineWorkbook

_MAX_MEMORY = 2**30


def _tabs(data: bytes, most_cells: int) -> dict[str, list[list[str]]]:
    """Each tab's rows from the first. A formula gives its last result."""
    book, tabs, cells = CalamineWorkbook.from_filelike(io.BytesIO(data)), {}, 0
    for name in book.sheet_names:
        tab = book.get_sheet_by_name(name)
        row, column = tab.end or (0, 0)
        if (cells := cells + (row + 1) * (column + 1)) > most_cells:
            raise MemoryError
        tabs[name] = [list(map(_text, row)) for row in tab.to_python(skip_empty_area=False)]
    return tabs


def _text(cell: object) -> str:
    # Workbooks hold every number as a float, and the step 3 must not read as 3.0.
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return str(cell)


if __name__ == "__main__":
    allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
    most = _MAX_MEMORY if allowed == resource.RLIM_INFINITY else min(allowed, _MAX_MEMORY)
    resource.setrlimit(resource.RLIMIT_AS, (most, most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        pickle.dump(_tabs(sys.stdin.buffer.read(), int(sys.argv[1])), sys.stdout.buffer)
    except CalamineError as error:
        pickle.dump(str(error), sys.stdout.buffer)
