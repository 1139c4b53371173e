"""CSV, with whichever separator makes sense of its header."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from byheart import limits
from byheart.errors import InvalidInput
from byheart.exchange.importing.fields import NAMES, columns, field_called
from byheart.exchange.importing.pipeline import Run
from byheart.exchange.importing.reading import encoded

_SEPARATORS = ",;\t|"
_LINES_SEARCHED = 50


def read(run: Run, path: Path) -> None:
    csv.field_size_limit(max(csv.field_size_limit(), limits.REQUEST_BYTES))
    lines = run.lines(path)
    top = list(islice(lines, _LINES_SEARCHED))
    above, separator, header = _header(path, top)
    used = columns(tuple(header)).values()
    if unused := [name for name in header if name and name not in used]:
        run.context.notice(f"These columns were not read: {', '.join(unused):.200}.")
    if twice := [name for name in used if header.count(name) > 1]:
        raise InvalidInput(f"{path} has two columns called {twice[0]!r}. Rename one.")

    def take(cells: list[str]) -> None:
        encoded("".join(cells))
        if any(cells[len(header) :]):
            raise InvalidInput(
                f"has more cells than the header. Put quotes around text that holds {separator!r}."
            )
        run.add_row(dict(zip(header, cells, strict=False)))

    rows = _rows(run, path, chain(top[above:], lines), separator, above)
    run.each((cells for cells in rows if any(cells) and cells not in (header, ["```"])), take)


def _header(path: Path, top: list[str]) -> tuple[int, str, list[str]]:
    """The line that names the most fields: its number, its separator and its cells."""
    best, width, found = (0, False), 0, None
    for number, line in enumerate(top, 1):
        for separator in _SEPARATORS:
            parsed = csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True)
            cells = [cell.strip() for cell in next(parsed)]
            named = {field_called(cell) for cell in cells} - {None}
            # A title such as `Notes` gives way to a header of one column below it.
            score = (len(named), "notes" not in map(str.lower, cells))
            filled = sum(map(bool, cells))
            # A row may hold words such as `note` too, but is no wider than its header.
            may_be_header = filled > width or filled == len(named)
            if "content" in named and score > best and may_be_header:
                best, width, found = score, filled, (number, separator, cells)
    if found is None:
        raise InvalidInput(
            f"{path} has no header in its first {_LINES_SEARCHED} lines. Call the column of the "
            f"notes one of: {NAMES['content'].replace(' ', ', ')}."
        )
    return found


def _rows(
    run: Run, path: Path, lines: Iterator[str], separator: str, above: int
) -> Iterator[list[str]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        where = (str(path), above + reader.line_num + 1, "line")
        try:
            cells = next(reader, None)
        except csv.Error as error:
            last = above + reader.line_num
            run.skip(f"is not CSV up to line {last}: {error}. Check its quotes.", where)
            continue
        if cells is None:
            return
        run.where = where
        yield [cell.strip() for cell in cells]
