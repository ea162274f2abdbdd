"""The model card. It names the data, and holds none of it."""

from collections.abc import Iterator
from pathlib import PurePath

from duibi.analysis.formats import escape_markdown, markdown_table
from duibi.analysis.tables import scores_table
from duibi.schema.record import Record, leak_note
from duibi.schema.settings import FILE_KEYS
from duibi.serving.summary import Export
from duibi.table import table

_PATHS = ("data.", "teacher", *FILE_KEYS)


def model_card(record: Record, export: Export) -> str:
    return "\n\n".join(_blocks(record, export)) + "\n"


def _blocks(record: Record, export: Export) -> Iterator[str]:
    config = record.config
    yield f"# {escape_markdown(f'{config.model.name} on {config.data.name}')}"
    yield f"Trained by duibi {record.environment.duibi}. The run's hash is `{record.hash}`."
    if record.teacher:
        yield f"Its teacher was `{record.teacher.hash}`."
    if note := leak_note(record):
        yield escape_markdown(note)
    rows = [[name, f"{record.rows[name]:,}", split.digest] for name, split in record.splits.items()]
    settings = [
        [key, PurePath(value).name if key == "model.pretrained" else value]
        for key, value in config.params().items()
        if not key.startswith(_PATHS)
    ]
    tables = [
        scores_table("Scores; fractions are in per cent", record.scores),
        table(f"Data: {config.data.name}", ["split", "rows", "SHA-256"], rows, "split", "SHA-256"),
        table("Settings", ["key", "value"], settings, "key", "value"),
    ]
    if export.checks:
        tables.insert(1, export.table())
    yield from ("\n".join(markdown_table(each)) for each in tables)
    yield from _usage(record, export)


def _usage(record: Record, export: Export) -> Iterator[str]:
    own = record.environment.user_code
    serving = "" if own else "mlflow models serve -m . --env-manager local\n"
    yield "### Use"
    yield "In this folder, without torch:" if export.checks else "In this folder:"
    yield (f"```console\npip install -r requirements.txt\nduibi predict . FILE\n{serving}```")
    if export.coverage is not None:
        yield f"{export.abstaining()} The scores above are without abstaining."
    if export.transformers:
        yield '`transformers.pipeline("text-classification", ".", truncation=True)` loads it too.'
        if record.config.clean.steps or record.config.long_text or export.coverage is not None:
            yield "That does not clean texts, keep the end of long ones, or abstain, as duibi does."
    if own:
        files = escape_markdown(", ".join(own))
        yield f"It needs `--trust`, and {files} in the current folder, so MLflow cannot serve it."
