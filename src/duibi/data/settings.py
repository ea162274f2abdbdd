from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, field_validator

from duibi.data.columns import Column, Columns, Expected
from duibi.data.public import PublicSource
from duibi.data.task_specs import SPECS, Annotations, ReadAs, TaskSpec
from duibi.errors import UserError

SPLITS = ("train", "dev", "test")
REST = "rest"  # as data.unlabelled: the training rows that a cap leaves out
FRAME = "dataframe"  # the name of the file that a DataFrame goes through
MOST_FOLDS = 100

type FoldCount = Annotated[int, Field(ge=2, le=MOST_FOLDS)]


class DataSettings(BaseModel):
    """The `data` block of a config. A key that a stored config lacks means that it is off."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    train: str | None = None
    dev: str | None = None
    test: str | None = None
    unlabelled: str | None = None
    sheet: Column | list[Column] | None = None
    text: Column | Annotated[list[Column], Field(min_length=1)] | None = None
    text_pair: Column | None = None
    label: Column | Annotated[list[Column], Field(min_length=1)] | None = None
    target: Column | None = None
    options: Column | Annotated[list[Column], Field(min_length=1)] | None = None
    documents: str | Annotated[list[str], Field(min_length=1)] | None = None
    segmented: bool | None = None
    annotations: Annotations | None = None  # set by the task; None is labels
    read_as: ReadAs | None = None
    header: bool | None = None
    encoding: str | None = None
    offsets: Literal["auto", "characters", "utf16"] | None = None  # None is characters
    multi_label: bool | Literal["auto"] | None = None
    label_separator: Annotated[str, Field(min_length=1)] | None = None
    no_label: list[str] | None = None
    split: Literal["auto", "random", "group", "time"] = "random"
    group: Column | None = None
    time: Column | None = None
    day_first: bool | None = None
    near_copies: bool | None = None
    seed: int = 0
    folds: FoldCount | None = None
    fold: NonNegativeInt | None = None
    limit: PositiveInt | None = None
    shots: NonNegativeInt | None = None
    eval_limit: PositiveInt | None = None
    keep_rows: bool | None = None
    public: PublicSource | None = None

    @field_validator("no_label", mode="before")
    @classmethod
    def _as_texts(cls, value: Any) -> Any:
        return value and [str(each) for each in (value if isinstance(value, list) else [value])]

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        try:
            "".encode("utf-8" if name is None else name)
        except LookupError as error:
            raise UserError(
                f"data.encoding={name} is unknown. Give one such as gbk or big5."
            ) from error
        return name

    @property
    def files(self) -> dict[str, Path]:
        """The user's own files, by split."""
        return {s: Path(path).expanduser() for s in SPLITS if (path := getattr(self, s))}

    @property
    def document_files(self) -> list[Path]:
        named = [self.documents] if isinstance(self.documents, str) else self.documents
        return [Path(path).expanduser() for path in named or ()]

    def origin(self, split: str) -> str:
        """The setting that a split's rows come from, for a message to name."""
        if self.public and split not in self.files:
            return f"data={self.public.name}"
        return f"data.{split}={self.files[split]}"

    def sheet_of(self, split: str) -> Column | None:
        """The sheet to read a split from. A list of sheets has one for each given file."""
        if not isinstance(self.sheet, list):
            return self.sheet
        if len(self.sheet) != len(self.files):
            raise UserError(
                f"data.sheet lists {len(self.sheet)} sheets, for {len(self.files)} files."
            )
        return dict(zip(self.files, self.sheet, strict=True)).get(split)

    @property
    def name(self) -> str:
        if (own := self.files.get("train")) is None:
            return self.public.name if self.public else ""
        return Path(own.name.removesuffix(".gz").removeprefix("hf:") or own.resolve().name).stem

    @property
    def spec(self) -> TaskSpec:
        return SPECS[self.annotations]

    @property
    def is_from_frame(self) -> bool:
        return bool(self.keep_rows) and self.name == FRAME

    @property
    def columns(self) -> Columns:
        label = self.label if self.target is None else self.target
        rest = self.text_pair, self.options, self.group, self.time, self.header, self.spec.layout
        return Columns(self.text, label, *rest)

    def expected(
        self, split: str, like: Columns = Columns(), labels: Collection[str] = ()
    ) -> Expected:
        """What is known of a split's file. `like` and `labels` are the training file's."""
        classes = () if self.spec.layout.is_nested else labels
        return Expected(split, self.sheet_of(split), self.encoding, self.columns, like, classes)

    @property
    def split_by(self) -> str:
        """How rows are dealt to splits. Naming a column of times or groups is enough to use it."""
        named = [role for role in ("time", "group") if getattr(self, role) is not None]
        if self.spec.groups_by_passage:
            named.append("group")
        if self.split in ("time", "group") and self.split not in named:
            raise UserError(f"data.split={self.split} needs its column: data.{self.split}=NAME.")
        return [*named, "random"][0] if self.split == "auto" else self.split
