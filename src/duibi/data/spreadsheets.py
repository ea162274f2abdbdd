"""Cells for a file that a spreadsheet will open."""

_FORMULA_OPENINGS = ("=", "+", "-", "@")


def as_spreadsheet_text(cell: str) -> str:
    """For CSV, which has no types: an apostrophe keeps a cell from being run as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_OPENINGS) else cell
