"""A row's label: one class, or in multi-label data several."""

type Label = str | tuple[str, ...]  # several are sorted


def each_of(label: Label | None) -> tuple[str, ...]:
    return (label,) if isinstance(label, str) else label or ()


def label_text(label: Label | None) -> str:
    return " + ".join(each_of(label))
