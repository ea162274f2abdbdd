"""The confusion matrix as SVG.

The viewer's browser draws the labels, so Chinese is legible even when the machine that trained
has no Chinese font.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape

from rich.cells import cell_len

from duibi.data import Example, labels_of
from duibi.metrics import Confusion, confusion
from duibi.wording import printable, shorten

_MOST_CLASSES, _LONGEST_LABEL = 40, 16
_FONT_SIZE, _MARGIN = 14, 44
_FONTS = "'PingFang SC','Microsoft YaHei','Noto Sans CJK SC',sans-serif"


def pictures(gold: Sequence[Example], predicted: Sequence[Example], title: str) -> dict[str, str]:
    """The pictures that are stored with a run, by file name."""
    if gold[0].label is None:
        return {}
    matrix = confusion(labels_of(gold), labels_of(predicted))
    return {"confusion_matrix.svg": confusion_svg(matrix, title)}


def confusion_svg(confusion: Confusion, title: str) -> str:
    """A row for each gold label, shaded by the share of its rows in each cell."""
    labels = confusion.labels[:_MOST_CLASSES]
    if len(labels) < len(confusion.labels):
        title += f" (the {len(labels)} commonest of {len(confusion.labels)} classes)"
    names = [shorten(label, _LONGEST_LABEL) for label in labels]
    cell = 72 if len(labels) <= 5 else 42
    room = max(map(cell_len, names)) * _FONT_SIZE * 0.6 + 12
    left, top, side = _MARGIN + room, _MARGIN, cell * len(labels)
    width = max(left + side + 16, cell_len(title) * _FONT_SIZE * 0.62 + 32)
    height = top + side + room * 0.75 + _MARGIN + 8
    shapes = [
        f'<rect width="{width:.0f}" height="{height:.0f}" fill="white"/>',
        _text(16, top / 2, title, "start", 'font-weight="bold"'),
        _text(18, top + side / 2, "gold", "middle", 'fill="#666"', turn=-90),
        _text(left + side / 2, height - 18, "predicted", "middle", 'fill="#666"'),
        *_cells(confusion, labels, left, top, cell),
    ]
    for i, name in enumerate(names):
        middle = (i + 0.5) * cell
        shapes.append(_text(left - 8, top + middle, name, "end"))
        shapes.append(_text(left + middle, top + side + 12, name, "end", turn=-45))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" class="{"many" if len(labels) > 15 else "few"}" '
        f'font-family="{_FONTS}" font-size="{_FONT_SIZE}">\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _cells(
    confusion: Confusion, labels: list[str], left: float, top: float, cell: int
) -> Iterator[str]:
    sizes: Counter[str] = Counter()
    for (gold, _), count in confusion.counts.items():
        sizes[gold] += count
    for row, gold in enumerate(labels):
        for column, predicted in enumerate(labels):
            count, x, y = confusion.counts[gold, predicted], left + column * cell, top + row * cell
            share = count / max(sizes[gold], 1)
            yield (
                f'<rect x="{x:.1f}" y="{y:.1f}" width="{cell}" height="{cell}" fill="#1f5fa8" '
                f'fill-opacity="{share:.3f}" stroke="#ddd"/>'
            )
            if count:
                ink = f'fill="{"white" if share > 0.6 else "black"}"'
                yield _text(x + cell / 2, y + cell / 2, str(count), "middle", ink)


def _text(x: float, y: float, text: str, anchor: str, style: str = "", turn: int = 0) -> str:
    return (
        f'<text transform="translate({x:.1f} {y:.1f}) rotate({turn})" text-anchor="{anchor}" '
        f'dominant-baseline="central" {style}>{escape(printable(text))}</text>'
    )
