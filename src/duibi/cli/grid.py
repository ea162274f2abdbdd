from rich import box
from rich.cells import cell_len
from rich.table import Table

from duibi import table as plain

_MAY_WRAP = ("with seen rows", "tuning budget")


def grid(source: plain.TextTable) -> Table:
    table = Table(
        title=source.title or None,
        box=box.SIMPLE_HEAD,
        title_justify="left",
        min_width=cell_len(source.title),
        pad_edge=False,
        collapse_padding=True,
    )
    for name in source.header:
        is_number = name not in source.words
        whole = (is_number and name not in _MAY_WRAP) or name in ("hash", "status")
        table.add_column(
            name, justify="right" if is_number else "left", no_wrap=whole, overflow="fold"
        )
    for row in source.rows:
        table.add_row(*row)
    return table
