"""`duibi inspect`: the audit of the data, with no training and no store."""

import logging
from collections.abc import Sequence
from pathlib import Path

from duibi.analysis import Audit, audit_dataset
from duibi.analysis.audit import Lengths, Tokens
from duibi.data import Dataset, Example, fetch_checkpoint, is_at_hand, load_dataset
from duibi.runs.config.compose import Composer
from duibi.runs.config.overrides import quote_override
from duibi.runs.config.settings import Settings
from duibi.runs.config.user_code import project_on_path
from duibi.runs.config.word_lists import read_word_lists

log = logging.getLogger(__name__)

_MOST_TOKENIZED = 50_000  # rows of a split


def inspect(overrides: Sequence[str], config_dir: Path | None = None) -> Audit:
    composer, quoted = Composer(config_dir), [quote_override(each, False) for each in overrides]
    settings = composer.settings(quoted)
    dataset = load_dataset(settings.data)
    audit = audit_dataset(dataset)
    if "max_len" in settings.model.ignores:  # it has no tokens, so BERT's are of most interest
        is_asked_for = settings.model.pretrained is not None
        kept = [
            each
            for each in quoted
            if each.startswith(("model.pretrained=", "clean", "task", "data="))
        ]
        settings = composer.settings(["model=bert", *kept])
        if not (is_asked_for or is_at_hand(str(settings.model.pretrained))):
            log.info("For BERT's token lengths and [UNK] rate add model=bert, which downloads it")
            return audit
    with project_on_path():
        tokens, max_len = _tokens(settings.effective(), dataset)
    return audit.model_copy(update={"tokens": tokens, "suggested_max_len": max_len})


def _tokens(settings: Settings, dataset: Dataset) -> tuple[Tokens, int]:
    from duibi.runs.config import assemble  # loads torch

    pretrained = settings.model.pretrained
    checkpoint = fetch_checkpoint(pretrained) if pretrained else None
    blueprint = assemble.blueprint(
        settings, checkpoint, read_word_lists(settings), dataset.documents
    )
    task = blueprint.task_for(featurizer := blueprint.featurizer())
    train, dev = (task.pieces(_spread(dataset.splits[s]), False).examples for s in ("train", "dev"))
    lengths = featurizer.fit(train).lengths
    tokens = Tokens(
        tokenizer=pretrained or settings.model.name,
        lengths=Lengths.of(lengths),
        unknown_share=featurizer(dev).unknown_share,
    )
    return tokens, min(featurizer.covering(lengths), task.longest_auto)


def _spread(rows: list[Example]) -> list[Example]:
    return rows[:: -(-len(rows) // _MOST_TOKENIZED)]
