"""Further texts to train on, which a teacher labels or which need no label."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path

from duibi.data import limits
from duibi.data.example import Example
from duibi.data.inputs import Inputs
from duibi.data.reading import Reading
from duibi.data.settings import REST, DataSettings
from duibi.errors import UserError, blaming

log = logging.getLogger(__name__)


def read_unlabelled(settings: DataSettings, like: Reading) -> list[Example]:
    """The texts of the file that `data.unlabelled` names, if it names one."""
    if (name := settings.unlabelled) is None or name == REST:
        return []
    origin = f"data.unlabelled={name}"
    plain = DataSettings(encoding=settings.encoding)
    inputs = Inputs(
        Path(name).expanduser(), origin, plain.expected("new", like.columns, like.labels)
    )
    return _texts(example for example, _ in islice(inputs, limits.ROWS + 1))


def new_texts(
    settings: DataSettings,
    read: list[Example],
    uncapped: Mapping[str, Sequence[Example]],
    train: Sequence[Example],
) -> list[Example]:
    """Each text once, and none that is in dev, in test, or among the labelled `train` rows."""
    if (name := settings.unlabelled) is None:
        return []
    origin = f"data.unlabelled={name}"
    texts = _texts(uncapped["train"]) if name == REST else read
    held_out = {example.key for split in ("dev", "test") for example in uncapped[split]}
    new = {example.key: example for example in texts}
    if barred := len(new.keys() & held_out):
        log.warning("%s: left out %s texts that are in dev or test", origin, f"{barred:,}")
    for key in held_out.union(example.key for example in train):
        new.pop(key, None)
    with blaming(origin):
        limits.check_rows(len(texts))
        if not new:
            hint = "Give data.limit or data.shots too." if name == REST else "Give other texts."
            raise UserError(f"has no text that the splits lack. {hint}")
    return list(new.values())


def _texts(source: Iterable[Example]) -> list[Example]:
    return [
        Example(e.text.strip(), line=e.line, text_pair=e.text_pair and e.text_pair.strip())
        for e in source
        if all(map(str.strip, e.texts))
    ]
