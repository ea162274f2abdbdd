"""Words on their two principal components. The viewer's browser sets them, so no font is needed."""

from collections.abc import Sequence
from html import escape

import numpy as np
from rich.cells import cell_len

from duibi.wording import printable, shorten

_WIDTH, _HEIGHT, _MARGIN, _FONT = 900, 640, 80, 15
_COLOURS = ("#1f5fa8", "#c2410c", "#15803d", "#7e22ce", "#a16207", "#be185d")


def scatter_svg(groups: Sequence[Sequence[int]], names: Sequence[str], vectors: np.ndarray) -> str:
    """Each group has a colour, and its first word is bold."""
    colours = {
        n: _COLOURS[g % len(_COLOURS)] for g, own in reversed(list(enumerate(groups))) for n in own
    }
    colours |= {own[0]: _COLOURS[g % len(_COLOURS)] for g, own in enumerate(groups)}
    centred = (chosen := vectors[list(colours)]) - chosen.mean(axis=0)
    places = np.pad(
        centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T, ((0, 0), (0, 1))
    )[:, :2]
    places = (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(1e-9)
    places = _MARGIN + places * [_WIDTH - 3 * _MARGIN, _HEIGHT - 2 * _MARGIN]
    shapes, taken = [], list[tuple[float, float, float]]()
    for (number, colour), (x, y) in sorted(
        zip(colours.items(), places.tolist(), strict=True), key=lambda each: each[1][1]
    ):
        name = shorten(printable(names[number]), 12)
        end, line = x + 8 + cell_len(name) * _FONT / 2, y
        while any(x < right and left < end and abs(line - at) < _FONT for left, right, at in taken):
            line += 2  # below the label that it would cover
        taken.append((x, end, line))
        weight = "bold" if any(number == own[0] for own in groups) else "normal"
        shapes.append(
            f'<g fill="{colour}"><circle cx="{x:.0f}" cy="{y:.0f}" r="3"/><text x="{x + 6:.0f}" '
            f'y="{line + 5:.0f}" font-weight="{weight}">{escape(name)}</text></g>'
        )
    height = max(_HEIGHT, *(at + _FONT for *_, at in taken))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height:.0f}" '
        f'font-family="sans-serif" font-size="{_FONT}" style="background:white">\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )
