"""Each given split's rows, from the user's file or a named dataset's."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from duibi.data.columns import Columns, Expected
from duibi.data.inputs import Rows, open_sheet
from duibi.data.labels import doubtful_separator
from duibi.data.layouts import QUESTIONS
from duibi.data.public import snownlp_reviews
from duibi.data.reading import Reading, read_examples
from duibi.data.settings import SPLITS, DataSettings
from duibi.errors import UserError, blaming
from duibi.wording import at_lines, listed

log = logging.getLogger(__name__)


def documents_of(settings: DataSettings) -> dict[str, str]:
    documents: dict[str, str] = {}
    if public := settings.public:
        with blaming(f"data={public.name}"):
            for file in public.documents or ():
                documents |= read_documents(public.fetch(file))
    for path in settings.document_files:
        with blaming(f"data.documents={path}"):
            documents |= read_documents(path, settings.encoding)
    return documents


def read_documents(path: Path, encoding: str | None = None) -> dict[str, str]:
    """A file's documents, by id or else by text. The texts of one id are its paragraphs."""
    wanted = Columns(layout=QUESTIONS)
    rows = Rows(open_sheet(path, Expected("documents", None, encoding, wanted)))
    parts: dict[str, dict[str, None]] = defaultdict(dict)
    if "id" in rows.places:
        rows.found.setdefault("document", [rows.places["id"]])
    for record in rows.sheet:
        if (text := rows.text(record)).strip() and record.cells != rows.sheet.names:
            parts[rows.cell(record, "document") or text][text] = None
    return {key: "\n".join(texts) for key, texts in parts.items()}


def given_splits(settings: DataSettings) -> list[str]:
    if not (settings.train or settings.public):
        raise UserError("No data was given. Add data.train=FILE, or a named set: data=waimai.")
    public = settings.public.files if settings.public else {}
    return [s for s in SPLITS if s == "train" or s in settings.files or s in public]


def read_split(
    settings: DataSettings, split: str, train: Reading | None, documents: Mapping[str, str]
) -> Reading:
    public, like = None if split in settings.files else settings.public, train or Reading([])
    is_plain = not settings.spec.layout.is_nested
    with blaming(origin := settings.origin(split)):
        if public and public.format == "snownlp" and is_plain:
            reading = Reading(snownlp_reviews(), Columns("text", "label"))
        else:
            own = public.columns if public and is_plain else {}
            unset = {role: own[role] for role in own if getattr(settings, role) is None}
            settings = settings.model_copy(update=unset)
            path = public.path(split) if public else settings.files[split]
            expected = settings.expected(split, like.columns, like.labels)
            sheet = open_sheet(path, expected, settings.segmented)
            reading = read_examples(sheet, settings, train, documents)
            if reading.columns.label is None and sheet.header_note:
                log.info("%s has no header that duibi knows%s", origin, sheet.header_note)
    _report(f"{origin} ({split})" if public else origin, reading)
    is_guessed = not train and settings.spec.has_classes and settings.multi_label == "auto"
    if is_guessed and not reading.form.is_multi and (mark := doubtful_separator(reading.labels)):
        log.warning("%s: if %r separates labels, give data.label_separator=%r", origin, mark, mark)
    return reading


def _report(origin: str, reading: Reading) -> None:
    columns, skipped, wanted = reading.columns, reading.skipped, reading.columns.key("label")
    total = len(reading.examples) + reading.merged + len(skipped)
    lacking = f"no text or no {wanted}" + ("" if columns.time is None else " or no time")
    more = f" with {lacking} ({at_lines(skipped)})" if skipped else ""
    more += f"; they hold {len(reading.examples):,} texts" if reading.merged else ""
    log.info("%s", f"{origin}: read {total:,} rows ({columns}), skipped {len(skipped):,}{more}")
    for flaw, lines in reading.flaws.items():
        log.warning("%s, %s: %s", origin, at_lines(lines), flaw)
    if unread := listed(reading.unread, 20):
        log.info("%s: columns not read: %s. See data.text and data.%s", origin, unread, wanted)
    if columns.label is None:
        log.warning(
            "%s has no labels, so it gets predictions and no score. "
            "To have them beside its rows: duibi predict HASH FILE --output NEW.xlsx",
            origin,
        )
    elif reading.form.is_multi and reading.form.separators:
        log.info("%s: labels are separated by %r", origin, reading.form.separators[0])
