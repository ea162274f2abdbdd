"""The most that duibi reads. Each is well above what real tables hold, and stated in the docs."""

from duibi.errors import UserError

FILE_BYTES = 2 * 2**30  # unpacked; `predict` streams, and takes text and Parquet of any size
ROWS = 10_000_000
CELL_CHARACTERS = 1_000_000
LINE_CHARACTERS = 16_000_000
JSON_CHARACTERS = 250_000_000  # of one value, which must be parsed whole
JSON_DEPTH = 100
COLUMNS = 16_384  # as in Excel
CLASSES = 5_000
ENTITY_TYPES = 200


def check_size(size: int) -> None:
    if size > FILE_BYTES:
        raise UserError(f"holds over {FILE_BYTES // 2**30} GB, the limit. Take a part of it.")


def check_rows(count: int) -> None:
    if count > ROWS:
        raise UserError(f"has over {ROWS:,} rows, the limit. Take a part of it.")


def too_deep(line: int) -> UserError:
    return UserError(
        f"has JSON on line {line} that is nested too deeply: the limit is {JSON_DEPTH} levels."
    )


def too_long(line: int) -> UserError:
    return UserError(
        f"has a cell of over {CELL_CHARACTERS:,} characters, the limit, on line {line}. "
        "Shorten or remove it."
    )
