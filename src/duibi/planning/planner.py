"""From settings to a job with its data and its hash. No torch, so reuse costs no import."""

import os
import platform
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from duibi.data import Dataset, DataSettings, fetch_checkpoint, load_dataset
from duibi.data.labelled import Cache, wants_folds
from duibi.digests import digest_data
from duibi.errors import UserError, suggest
from duibi.losses import OUTSIDE, named_weights
from duibi.planning.lineage import find_parent, find_teacher
from duibi.planning.word_lists import read_word_lists
from duibi.schema.job import Job
from duibi.schema.settings import Settings, split_override
from duibi.text import label_words
from duibi.words.vector_file import VectorFile

_HASH = re.compile(r"[0-9a-f]{1,64}")


class Planner:
    """Makes jobs of settings. It caches datasets and checkpoints, so it lives for one launch."""

    def __init__(self, machine: str | None = None) -> None:
        """`machine` is the one that the launch began on, if that is not this one."""
        self.machine = machine or f"{platform.node()} {os.environ.get('CUDA_VISIBLE_DEVICES')}"
        self._cache = Cache()
        self._datasets: dict[str, Dataset] = {}
        self._found: dict[Hashable, Any] = {}

    def dataset(self, settings: DataSettings) -> Dataset:
        if (key := settings.model_dump_json()) not in self._datasets:
            self._datasets[key] = load_dataset(settings, self._cache)
        return self._datasets[key]

    def wants_folds(self, settings: DataSettings, count: int) -> bool:
        return self._once(
            wants_folds, (settings.model_dump_json(), count), settings, count, self._cache
        )

    def plan(
        self,
        settings: Settings,
        overrides: Sequence[str] = (),
        revision: str | None = None,
        awaits: str | None = None,
    ) -> Job:
        settings = settings.effective()
        dataset, key = self.dataset(data := settings.data), data.model_dump_json()
        _check_against(settings, dataset)
        teacher = parent = checkpoint = vectors = None
        if (name := settings.teacher) and not awaits:
            teacher = self._once(find_teacher, (name, key), name, dataset, data)
        if teacher and settings.prune:
            settings = teacher.as_start(settings)
            _check_against(settings, dataset)  # it now has its teacher's task
        elif name := settings.model.pretrained:
            parent = self._once(find_parent, (name, key), name, dataset) if is_run(name) else None
            source = str(parent.folder) if parent else name
            pinned = source, revision or (None if parent else settings.model.revision)
            checkpoint = self._once(fetch_checkpoint, pinned, *pinned)
        if name := settings.model.vectors:
            vectors = self._once(VectorFile, name, Path(name).expanduser(), f"model.vectors={name}")
            encoder = settings.model.encoder | {"embedding": vectors.width}
            model = settings.model.model_copy(update={"encoder": encoder})
            settings = settings.model_copy(update={"model": model})
        files = [settings.clean.stop_words, settings.model.word_options.get("dictionary")]
        word_lists = self._once(
            read_word_lists, str([*files, settings.task.get("phrases")]), settings
        )
        request = self._request(settings, overrides)
        sources = parent, teacher, vectors, awaits
        return Job(settings, dataset, checkpoint, tuple(overrides), request, word_lists, *sources)

    def _once[T](self, find: Callable[..., T], key: Hashable, *arguments: Any) -> T:
        if (find, key) not in self._found:
            self._found[find, key] = find(*arguments)
        return self._found[find, key]

    def _request(self, settings: Settings, overrides: Sequence[str]) -> str:
        asked = settings.runtime.model_dump(
            include={"devices", "precision", "processes", "compile"}
        )
        launcher = sorted({each for each in overrides if re.match(r"\W*hydra.launcher", each)})
        return digest_data([self.machine, asked, launcher])[:16]


def _check_against(settings: Settings, dataset: Dataset) -> None:
    """Checks the settings that name a score or a label against the dataset."""
    labels = dataset.labels
    scorer = dataset.spec.scorer([tuple(labels)] if dataset.is_multi_label else labels)
    _require_metric(settings, scorer.names)
    if settings.model.is_prompt and (method := settings.model.method):
        label_words(method.get("words"), labels, are_all=True)
    if labels and str(settings.loss.get("_target_")).startswith("duibi."):
        weighed = labels if dataset.spec.has_classes else [*labels, OUTSIDE]
        named_weights(settings.loss.get("weights"), weighed)


def check_metric(settings: Settings) -> None:
    """Refuses a metric that no data of this task could have, without reading any."""
    label = settings.metric.partition("/")[2] or "LABEL"
    scorers = (settings.data.spec.scorer(each) for each in ([label], [(label,)]))
    _require_metric(settings, list(dict.fromkeys(n for each in scorers for n in each.names)))


def _require_metric(settings: Settings, names: Sequence[str]) -> None:
    own, needs = settings.own_metrics, settings.data.spec.optional_metrics
    if taken := sorted(own.keys() & names):
        raise UserError(f"duibi has a metric {taken[0]} already. Rename task.metrics.{taken[0]}.")
    known = [n for n in [*names, *own] if n not in needs or settings.task.get(needs[n])]
    if settings.metric not in known:
        raise UserError(f"There is no metric={settings.metric}. {suggest(settings.metric, known)}")


def is_run(pretrained: str) -> bool:
    return bool(_HASH.fullmatch(pretrained)) and not Path(pretrained).is_dir()


def named_apart(jobs: Sequence[Job]) -> list[Job]:
    """The jobs of a sweep, each named by what differs among those of its model."""
    shared: dict[str, set[str]] = {}
    for job in jobs:
        shared.setdefault(job.settings.model.name, set(job.overrides)).intersection_update(
            job.overrides
        )
    keys = {model: frozenset(split_override(o)[0] for o in same) for model, same in shared.items()}
    return [replace(job, unnamed=keys[job.settings.model.name]) for job in jobs]
