"""The rows of a file to predict on, read as they are needed."""

from collections.abc import Collection, Iterator
from pathlib import Path

from duibi.data.annotated import AnnotatedInputs
from duibi.data.columns import Columns, Sheet
from duibi.data.example import Example
from duibi.data.formats import Expected, open_table
from duibi.data.reading import Roles, blaming
from duibi.data.settings import DataSettings

_ROWS_LOOKED_AT = 2000


def open_inputs(
    path: Path, origin: str, settings: DataSettings, like: DataSettings, labels: Collection[str]
) -> Inputs | AnnotatedInputs:
    """`like` has the columns of the model's training file."""
    if not (settings.is_plain or settings.annotations == "raw"):
        return AnnotatedInputs(path, origin, settings, like)
    return Inputs(path, origin, settings, like.columns, labels)


class Inputs:
    """Every row, blank ones too, so that outputs line up with inputs.

    `like` and `labels` are the model's training columns and labels. `origin` names the file.
    """

    def __init__(
        self,
        path: Path,
        origin: str,
        settings: DataSettings,
        like: Columns,
        labels: Collection[str],
    ) -> None:
        self.origin, wanted = origin, settings.columns
        with blaming(origin):
            expected = Expected(
                "new", settings.sheet_of("new"), labels, {*wanted.texts, *like.texts}
            )
            self.sheet = Sheet(open_table(path, expected), wanted, like, labels, _ROWS_LOOKED_AT)
            self.roles = Roles(*self.sheet.find_texts(wanted, like, self._label_columns(labels)))

    @property
    def names(self) -> list[str]:
        return self.sheet.names or [f"column {n}" for n in range(1, self.sheet.width + 1)]

    def __iter__(self) -> Iterator[tuple[Example, list[str]]]:
        """Each example, with all the cells of its row."""
        second = self.roles.text_pair
        with blaming(self.origin):
            for line, cells in self.sheet:
                pair = None if second is None else cells[second]
                yield Example(self.roles.text(cells), line=line, text_pair=pair), cells

    def _label_columns(self, labels: Collection[str]) -> list[int]:
        """A short file gives no other sign of which column is not the text."""
        columns = range(self.sheet.width if self.sheet.width > 1 else 0)
        return [
            i for i in columns if (values := self.sheet.values(i)) and set(values) <= set(labels)
        ]
