"""`duibi inspect`: the audit of the data, with no training and no store."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from duibi.analysis import Audit, audit_dataset
from duibi.analysis.audit import Lengths, Tokens
from duibi.config import instantiate
from duibi.config.compose import Composer
from duibi.config.overrides import quote_override
from duibi.config.user_code import project_on_path
from duibi.data import is_at_hand
from duibi.data.sampling import evenly
from duibi.imports import importing
from duibi.planning.planner import Planner
from duibi.schema.job import Job
from duibi.tasks import Task

log = logging.getLogger(__name__)

_MOST_TOKENIZED = 50_000  # rows of a split
_FOR_BERT = ("model.pretrained=", "model.revision=", "clean", "task", "data=")


def inspect_data(
    overrides: Sequence[str], config_dir: Path | None = None, suspects: int = 0
) -> Audit:
    composer, quoted = Composer(config_dir), [quote_override(each, False) for each in overrides]
    settings, planner = composer.settings(quoted), Planner()
    audit = audit_dataset(planner.dataset(settings.folded_data))
    if suspects:
        with importing():
            from duibi.workflows.suspects import find_suspects  # loads torch

        audit.suspects = find_suspects(settings, composer, planner, suspects)
    if "max_len" in settings.model.ignores:  # it has no tokens, so BERT's are of most interest
        is_asked_for = settings.model.pretrained is not None
        kept = [each for each in quoted if each.startswith(_FOR_BERT)]
        bert = composer.settings(["model=bert", *kept])
        settings = bert.model_copy(update={"data": settings.folded_data})
        if not (is_asked_for or is_at_hand(str(settings.model.pretrained))):
            log.info("For BERT's token lengths and [UNK] rate add model=bert, which downloads it")
            return audit
    with project_on_path(), importing():
        tokens, max_len = _tokens(planner.plan(settings))
    return audit.model_copy(update={"tokens": tokens, "suggested_max_len": max_len})


def _tokens(job: Job) -> tuple[Tokens, int]:
    dataset, sample = job.dataset, job.dataset.sample()
    outline = instantiate.outline(job.settings, job.checkpoint, job.word_lists, dataset.documents)
    task = outline.task_for(featurizer := outline.featurizer())
    train, dev = (
        task.pieces(evenly(rows, _MOST_TOKENIZED), False).examples
        for rows in (sample.train, sample.splits["dev"])
    )
    # Pre-training's own features would wait for jieba, whose words change no length.
    features = partial(Task.features, task) if dataset.spec.reads_corpus else task.features
    lengths = features(train, is_training=True).lengths
    tokens = Tokens(
        tokenizer=job.settings.model.pretrained or job.settings.model.name,
        lengths=Lengths.of(lengths),
        unknown_share=features(dev, is_training=False).unknown_share,
    )
    return tokens, min(featurizer.covering(lengths), task.longest_auto)
