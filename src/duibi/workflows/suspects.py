"""`inspect --suspects`: each training row, as a TF-IDF/LR that never saw it predicts it."""

from dataclasses import replace

import numpy as np

from duibi.analysis.suspects import Suspect, rank_suspects
from duibi.config import instantiate
from duibi.config.compose import Composer
from duibi.data import Example, fingerprints, tasks_that
from duibi.errors import UserError
from duibi.launch.progress import Watch
from duibi.layers import SparseRows
from duibi.planning.planner import Planner
from duibi.schema.settings import Settings
from duibi.tasks import Pieces
from duibi.training.corpus import Corpus
from duibi.training.fit import fit
from duibi.training.recipe import Recipe

_FOLDS = 5
_C = 1  # far below the default, with which the model would learn the wrong labels too


def find_suspects(
    given: Settings, composer: Composer, planner: Planner, most: int
) -> list[Suspect]:
    if not (spec := given.data.spec).has_suspects or most < 0:
        tasks = tasks_that(lambda each: each.has_suspects, "or")
        raise UserError(f"--suspects takes a number of rows, for {tasks}.")
    own = [f"task={spec.name}", *([f"model.module.c={_C}"] if spec.has_classes else [])]
    job = planner.plan(
        composer.settings(own).model_copy(update={"data": given.folded_data, "clean": given.clean})
    )
    examples, settings = job.dataset.splits["train"], job.settings
    # Repeats of a text, and the rows of a group, would vouch for each other.
    units = fingerprints(
        row.group or key for row, key in zip(examples, job.dataset.keys["train"], strict=True)
    )
    folds = np.unique(units, return_inverse=True)[1] % _FOLDS
    if not folds.any():
        raise UserError("--suspects needs training rows of several texts or groups.")
    blueprint = instantiate.blueprint(settings, None, job.word_lists)
    hardware = instantiate.hardware(settings)
    recipe = Recipe(
        instantiate.maker("model.module", settings.model.module), settings.metric, name="tfidf_lr"
    )
    whole, predicted = Corpus.of({"train": examples}, blueprint), list(examples)
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold)
        rows = {"train": np.flatnonzero(folds != fold), "dev": held, "test": held}
        fitted = fit(blueprint, _part(whole, rows), recipe, hardware, Watch(lambda *_: None))
        for row, found in zip(held, fitted.predictions["test"], strict=True):
            predicted[row] = found
    return rank_suspects(examples, predicted, most)


def _part(whole: Corpus, splits: dict[str, np.ndarray]) -> Corpus:
    """The features know no label, so they are made once."""
    features = whole.features["train"]
    assert isinstance(features, SparseRows)
    examples: dict[str, list[Example]] = {
        split: [whole.examples["train"][row] for row in rows] for split, rows in splits.items()
    }
    return replace(
        whole,
        examples=examples,
        pieces={split: Pieces(own, np.arange(len(own))) for split, own in examples.items()},
        features={split: SparseRows(features.matrix[rows]) for split, rows in splits.items()},
    )
