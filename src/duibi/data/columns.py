"""What is known of a file before it is read, which helps to tell how it is laid out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from duibi.data.layouts import CLASSES, Layout
from duibi.errors import UserError, suggest
from duibi.wording import listed

type Column = str | int

ROLES = ("text", "text_pair", "label", "options", "group", "time")
SHEETS_OF = {
    "train": ("train", "training", "训练集", "训练"),
    "dev": ("dev", "valid", "validation", "val", "验证集", "验证", "开发集"),
    "test": ("test", "测试集", "测试"),
}


@dataclass(frozen=True)
class Columns:
    """What the user said about a file's columns, or what was found. None means: find it."""

    text: Column | Sequence[Column] | None = None  # several are joined
    label: Column | Sequence[Column] | None = None  # several hold 0 and 1, each for its own name
    text_pair: Column | None = None
    options: Column | Sequence[Column] | None = None
    group: Column | None = None
    time: Column | None = None
    header: bool | None = None
    layout: Layout = CLASSES
    every: Sequence[Column] = ()  # all that the file has, read or not

    def __str__(self) -> str:
        each = {self.key(role): " + ".join(map(str, self.of(role))) for role in ROLES}
        return ", ".join(f"{key}: {names}" for key, names in each.items() if names)

    def key(self, role: str) -> str:
        return "target" if role == "label" and self.layout.has_target else role

    def of(self, role: str) -> list[Column]:
        given = getattr(self, role, None)
        return [given] if isinstance(given, str | int) else list(given or ())

    @property
    def names(self) -> set[str]:
        return {name for role in ROLES for name in self.of(role) if isinstance(name, str)}


@dataclass(frozen=True)
class Expected:
    split: str = "train"  # or "dev", "test", "support", "documents", or "new" to predict on
    sheet: Column | None = None
    encoding: str | None = None
    wanted: Columns = Columns()
    like: Columns = Columns()  # the training file's, as are the classes
    classes: Collection[str] = ()

    @property
    def needs_labels(self) -> bool:
        return self.split in ("train", "dev", "support")

    @property
    def is_nested(self) -> bool:
        """Whether a row may hold lists of objects, and not just a class or a value."""
        return self.wanted.layout.is_nested

    @property
    def names(self) -> set[str]:
        return self.wanted.names | self.like.names

    def is_name(self, cell: str, of_text: bool = False) -> bool:
        """Whether a column is known by it, or is often called so."""
        return cell.strip() in self.names or any(
            layout.is_usual_name(role, cell)
            for layout in (self.wanted.layout, CLASSES)
            for role in layout.names
            if role != "label" or not of_text
        )

    def pick_sheet(self, names: Sequence[str], tables: Sequence[str] | None = None) -> str:
        """The workbook's sheet to read. `tables` are the sheets that hold more than notes."""
        own = [name for name in names if name.lower() in SHEETS_OF.get(self.split, ())]
        by_key = dict[object, str](enumerate(names)) | {name: name for name in names}
        chosen = by_key.get(str(self.sheet)) or by_key.get(self.sheet)
        # One data.sheet serves every file, and may have been meant for the training file alone.
        is_misplaced = chosen is None or chosen.lower() in SHEETS_OF["train"]
        is_plain = self.split in ("dev", "test") and (own or len(names) == 1)
        if self.sheet is not None and not (is_misplaced and is_plain):
            if chosen is None:
                hint = suggest(str(self.sheet), names)
                raise UserError(f"has no sheet {self.sheet} (data.sheet). {hint}")
            return chosen
        if len(choices := own or tables or names) > 1:
            raise UserError(
                f"has several sheets: {listed(choices, 20)}. Choose one with data.sheet=NAME."
            )
        return choices[0]
