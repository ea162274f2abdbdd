"""Dates as people, spreadsheets and databases write them."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from duibi.errors import UserError

_EXCEL_EPOCH, _UNIX_EPOCH = datetime(1899, 12, 30), datetime(1970, 1, 1)
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/. -])(\d\d?)\2(\d{4}|\d\d?)(?![\d:])")
_YEAR_FIRST = re.compile(r"\d{4}[/. -]\d\d?[/. -](\d\d?)")
_ORACLE = re.compile(r"^(\d+)-(\d+)月 ?-(\d+)")
_LONGEST = 100
_YEAR_AND_MONTH = re.compile(r"(\d{4})[/.-](\d\d?)")
_CHINESE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\(?(星期|周)[一二三四五六日天]\)?", " "),
        (r"\s*[年月]\s*(?=\d+\s*[月日号])", "/"),
        (r"[年月日号秒]", " "),
        (r"(\d+)\s*[时点]\s*(?=\d)|(?<=\d)分(?=\d)", r"\1:"),
        (r"[时点]", ":00"),
        (r"分", ""),
        (r"晚上\s*12:[\d:]+", " 23:59:59"),  # the end of that day, not its noon
        (r"(?:下午|晚上|中午(?=\s*(?:12|0?1)\D))\s*([\d:]+)", r" \1 PM"),
        (r"(?:上午|早上|凌晨|中午)\s*([\d:]+)", r" \1 AM"),
    ]
]


def read_dates(cells: Iterable[tuple[str, int]], day_first: bool | None) -> dict[str, datetime]:
    """Each cell comes with its line. A time with a zone becomes UTC."""
    lines: dict[str, int] = {}
    for cell, line in cells:
        lines.setdefault(cell, line)
    plain = {cell: _plain(cell) for cell in lines}
    found = {
        cell: m
        for cell, text in plain.items()
        if not _YEAR_FIRST.match(text) and (m := _DAY_AND_MONTH.search(text))
    }
    if found and day_first is None:
        day_first = _is_day_first(found, lines)
    dates = {}
    for cell, text in plain.items():
        try:
            if parts := found.get(cell):
                day, month = (parts[1], parts[3]) if day_first else (parts[3], parts[1])
                text = f"{_year(parts[4])}/{month}/{day} {text.replace(parts[0], '')}"
            moment = _parse(text)
            dates[cell] = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        except (ValueError, OverflowError) as error:
            raise UserError(
                f"has {cell[:40]!r} as the time on line {lines[cell]}, which is no whole date. "
                "Write it like 2024-01-05."
            ) from error
    return dates


def _plain(cell: str) -> str:
    cell = cell[:_LONGEST]
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell)
        cell = re.sub(r"^\d\d(?=年)", lambda year: _year(year[0]), cell)
        cell = _ORACLE.sub(lambda m: f"{_year(m[3])}/{m[2]}/{m[1]}", cell)
        for pattern, replacement in _CHINESE:
            cell = pattern.sub(replacement, cell)
    # dateutil follows POSIX, where GMT+8 lies west of Greenwich.
    return re.sub(r"(GMT|UTC)(?=[+-])", "", cell).strip()


def _year(digits: str) -> str:
    return digits if len(digits) == 4 else str(int(digits) + (1900 if int(digits) > 68 else 2000))


def _is_day_first(found: Mapping[str, re.Match[str]], lines: Mapping[str, int]) -> bool:
    """Whether dates begin with the day. Only a day above 12 tells, and only with a full year."""
    dated = [parts for parts in found.values() if len(parts[4]) == 4]
    day_first, month_first = (any(int(parts[i]) > 12 for parts in dated) for i in (1, 3))
    if day_first != month_first and len(dated) == len(found):
        return day_first
    cell = next((cell for cell, parts in found.items() if parts[1] != parts[3]), next(iter(found)))
    raise UserError(
        f"has the date {cell} on line {lines[cell]}, whose day and month are ambiguous. "
        "Write dates like 2024-01-05, or give data.day_first=true or false."
    )


def _parse(text: str) -> datetime:
    if month := _YEAR_AND_MONTH.fullmatch(text):
        return datetime(int(month[1]), int(month[2]), 1)
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return _from_number(text)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    with warnings.catch_warnings(action="ignore"):  # of a zone such as CST, which is left out
        # dateutil fills in what is missing, and swaps a day and a month that do not fit.
        early, late = (
            parser.parse(text, default=datetime(y, m, 1)) for y, m in ((1904, 1), (1908, 3))
        )
    if early != late or ((day := _YEAR_FIRST.match(text)) and int(day[1]) != early.day):
        raise ValueError(text)
    return early


def _from_number(text: str) -> datetime:
    digits, number = text.removesuffix(".0"), float(text)
    compact = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
    if digits.isdigit() and len(digits) in compact and digits.startswith(("19", "20")):
        return datetime.strptime(digits, compact[len(digits)])
    if number < 100_000:
        return _EXCEL_EPOCH + timedelta(days=number)
    if number < 1e8:  # 01052024 or 240105, in whichever order
        raise ValueError(text)
    return _UNIX_EPOCH + timedelta(seconds=number if number < 1e11 else number / 1000)
