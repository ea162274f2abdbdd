"""One value for each task, with all that generic code needs to know of it.

What needs torch (the head, the targets, the decoding) is in the task's class, in `duibi.tasks`.
The setting `data.annotations` selects the value, so a user's own task shares a built-in one's.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from duibi import metrics
from duibi.data import layouts
from duibi.data.annotated import checks
from duibi.data.annotated.cells import read_classes, read_values
from duibi.data.annotated.choices import read_choices
from duibi.data.annotated.entities import read_entities
from duibi.data.annotated.questions import read_outputs, read_questions
from duibi.data.columns import Columns
from duibi.data.example import Example
from duibi.data.formats import RawRow
from duibi.data.inputs import Rows
from duibi.label import Label

if TYPE_CHECKING:
    from duibi.metrics import Scorer

type Annotations = Literal["values", "spans", "answers", "options", "outputs", "raw"]
type ReadAs = Literal["raw", "classify", "regress", "tag", "qa", "choose", "generate"]


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskSpec:
    name: str  # of its config file, as in task=NAME
    annotations: Annotations | None  # the stored setting that selects it; None is class labels
    fields: tuple[str, ...]  # of `Example`, which each of its predictions has
    default_model: str | None = "baseline"  # None leaves that of the main config

    # Reading its data
    layout: layouts.Layout
    read: Callable[[Rows, Sequence[RawRow]], list[Example]]
    check: Callable[[checks.Splits, Columns], None] = checks.check_annotated
    own_setting: str | None = None  # the key under `data` that no other task takes
    groups_by_passage: bool = False  # a passage's questions stay in one split
    has_one_truth: bool = True  # a text that recurs with another annotation is a conflict
    reads_corpus: bool = False  # it streams documents without labels, and cuts them up itself

    # Scoring and showing its predictions
    scorer: Callable[[Iterable[Label]], Scorer]  # given the labels that get scores of their own
    labels_in: Callable[[Iterable[Any]], Iterable[Label]] = iter  # those, of some annotations
    unit: str = "row"  # what a label belongs to
    optional_metrics: Mapping[str, str] = field(default_factory=dict)  # with the key each needs
    predicts: bool = True  # otherwise it only scores, and there is nothing to show or to export
    has_probabilities: bool = False
    shown_as: Literal["label", "number", "text", "excerpt", "marks"] = "label"  # in the report

    # What can be done with its runs
    distils: bool = False
    has_onnx: bool = False
    has_suspects: bool = False  # inspect --suspects can rank its training rows
    leaves_encoder: bool = False  # which model.pretrained=HASH starts from
    decoding: tuple[str, ...] = ()  # the keys under `task` that may change after training

    @property
    def has_classes(self) -> bool:
        return self.layout.has_classes


CLASSIFY = TaskSpec(
    name="classify",
    annotations=None,
    fields=("label",),
    default_model=None,
    layout=layouts.CLASSES,
    read=read_classes,
    check=checks.check_classes,
    scorer=lambda labels: metrics.LabelScorer(labels),
    has_probabilities=True,
    distils=True,
    has_onnx=True,
    has_suspects=True,
)
REGRESS = TaskSpec(
    name="regress",
    annotations="values",
    fields=("value",),
    default_model=None,
    layout=layouts.NUMBERS,
    read=read_values,
    check=checks.check_values,
    has_one_truth=False,
    scorer=lambda _: metrics.VALUES,
    shown_as="number",
    distils=True,
    has_onnx=True,
    has_suspects=True,
)
TAG = TaskSpec(
    name="tag",
    annotations="spans",
    fields=("spans",),
    layout=layouts.ENTITIES,
    read=read_entities,
    own_setting="segmented",
    scorer=lambda labels: metrics.EntityScorer(labels),
    labels_in=lambda rows: (span.label for spans in rows for span in spans),
    unit="span",
    shown_as="marks",
)
QA = TaskSpec(
    name="qa",
    annotations="answers",
    fields=("answers",),
    layout=layouts.QUESTIONS,
    read=read_questions,
    own_setting="documents",
    groups_by_passage=True,
    scorer=lambda _: metrics.ANSWERS,
    shown_as="excerpt",
)
CHOOSE = TaskSpec(
    name="choose",
    annotations="options",
    fields=("answers", "options"),
    layout=layouts.CHOICES,
    read=read_choices,
    own_setting="options",
    groups_by_passage=True,
    scorer=lambda _: metrics.CHOICES,
    has_probabilities=True,
)
GENERATE = TaskSpec(
    name="generate",
    annotations="outputs",
    fields=("outputs",),
    layout=layouts.TARGETS,
    read=read_outputs,
    own_setting="target",
    groups_by_passage=True,
    has_one_truth=False,
    scorer=lambda _: metrics.OUTPUTS,
    shown_as="text",
    decoding=(
        *("decoding", "beams", "length_penalty", "no_repeat", "max_output"),
        *("temperature", "top_k", "top_p", "seed"),
    ),
)
PRETRAIN = TaskSpec(
    name="pretrain",
    annotations="raw",
    fields=("tally",),
    default_model="bert",
    layout=layouts.RAW_TEXT,
    read=lambda rows, records: list(map(rows.example, records)),
    reads_corpus=True,
    scorer=lambda _: metrics.TALLIES,
    optional_metrics={"pair_accuracy": "pairs", "detection_accuracy": "generator"},
    predicts=False,
    leaves_encoder=True,
)

# A prediction has the fields of no earlier one: an answer has spans too, and a choice an answer.
_ALL = CLASSIFY, REGRESS, CHOOSE, QA, TAG, GENERATE, PRETRAIN
SPECS = {spec.annotations: spec for spec in _ALL}
SETTING_OWNERS = {spec.own_setting: spec for spec in _ALL if spec.own_setting}


def spec_of(example: Example) -> TaskSpec:
    """The spec of the task that a prediction or a gold row is of, by the fields that it has."""
    fitting = (s for s in _ALL if all(getattr(example, name) is not None for name in s.fields))
    return next(fitting, CLASSIFY)


def tasks_that(can: Callable[[TaskSpec], bool], joint: str = "and") -> str:
    """The tasks that pass a test, for a message: "task=classify and task=regress"."""
    return f" {joint} ".join(f"task={spec.name}" for spec in _ALL if can(spec))
