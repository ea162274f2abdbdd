"""A stored run as the analysis sees it."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from mlflow.entities import Run

from duibi.analysis import Audit, ScoredRun
from duibi.analysis.calibration import Calibration, Chances
from duibi.analysis.features import Feature, strongest_features
from duibi.analysis.saved import Facts, Prediction, read_predictions
from duibi.config.overrides import spell, unquote_override
from duibi.errors import UserError
from duibi.schema.record import AUDIT, RECORD, Record, predictions_file
from duibi.schema.settings import split_override
from duibi.store.faults import DeniedError
from duibi.store.integrity import check_folder
from duibi.store.metric_names import escape_name, unescape_name
from duibi.store.store import DATA, ENVIRONMENT, GROUP, HASH, SCORED_ON, VARIANTS, Store
from duibi.training import MODEL, STATE, WEIGHTS
from duibi.wording import counted

_NOT_SETTINGS = re.compile(
    r"metric$|data\.(dev|test|sheet|text|text_pair|label|target|options|header|keep_rows|multi_label)$"
)


class StoredFiles:
    """The record and the artifacts of a run that is shown in `experiment`, read on demand."""

    def __init__(self, store: Store, run: Run, experiment: str) -> None:
        self.store, self.run, self.experiment = store, run, experiment

    @classmethod
    def find(cls, reference: str) -> Self:
        store = Store.open()
        return cls(store, store.find(reference), "")

    @contextmanager
    def model(self) -> Iterator[Path]:
        """The model's folder, checked against the recorded digests."""
        with self.store.artifact(self.store.original(self.run), MODEL) as folder:
            check_folder(folder, self.record)
            yield folder

    def scored(self) -> ScoredRun:
        tags, params = self.run.data.tags, self.run.data.params
        return ScoredRun(
            hash=tags[HASH],
            model=params["model"],
            group=tags[GROUP],
            scored_on=tags[SCORED_ON],
            environment=tags[ENVIRONMENT],
            seed=int(params["seed"]) if "seed" in params else None,
            settings={key: v for key, v in params.items() if not _NOT_SETTINGS.match(key)},
            metrics={unescape_name(name): value for name, value in self.run.data.metrics.items()},
            files=self,
            variants=tuple(json.loads(tags.get(VARIANTS, "[]"))),
            source=tags.get(DATA),
            column=params.get("data.text"),
        )

    @cached_property
    def record(self) -> Record:
        return self.store.record(self.run)

    def facts(self) -> Facts:
        record, environment = self.record, self.record.environment
        hardware = environment.device_name
        if environment.device == "cpu":
            hardware += f", {counted(environment.threads * environment.processes, 'thread')}"
        elif environment.processes > 1:
            hardware += f" × {environment.processes}"
        return Facts(
            parameters=record.training.parameters,
            hardware=hardware,
            max_len=record.training.max_len,
            truncated=record.splits["train"].truncated,
            lost_share=record.splits["train"].lost_share,
            unknown_share=record.training.unknown_share,
            overrides=_setting_overrides(record, self.experiment),
            is_from_frame=record.config.data.is_from_frame,
        )

    def digests(self) -> dict[str, str]:
        """Each split's digest. The rest of the record is not validated, which would be slow."""
        with self.store.artifact(self.run, RECORD) as path:
            try:
                splits = json.loads(path.read_bytes())["splits"]
                return {name: split["digest"] for name, split in splits.items()}
            except (OSError, ValueError, LookupError, TypeError) as error:
                raise UserError(f"{path} is damaged.") from error

    def predictions(self, split: str) -> list[Prediction]:
        with self.store.artifact(self.run, predictions_file(split)) as path:
            return read_predictions(path)

    def chances(self, split: str) -> Chances:
        with self.store.artifact(self.run, predictions_file(split)) as path:
            return Chances.read(path)

    def calibration(self) -> Calibration:
        return Calibration.fit(self.chances("dev"))

    def curve(self, name: str) -> list[tuple[int, float]]:
        history = self.store.client.get_metric_history(self.run.info.run_id, escape_name(name))
        return sorted({point.step: point.value for point in history}.items())

    def audit(self) -> Audit:
        with self.store.artifact(self.run, AUDIT) as path:
            try:
                return Audit.model_validate_json(path.read_bytes())
            except ValueError as error:
                raise UserError(f"{path} is damaged.") from error

    def features(self) -> dict[str, list[Feature]]:
        model = self.record.config.model
        parts = model.featurizer["_target_"], model.encoder["_target_"]
        if (
            parts != ("duibi.encoders.Tfidf", "duibi.encoders.Sparse")
            or not self.record.config.data.spec.has_classes
        ):
            return {}
        with suppress(DeniedError), self.model() as folder:
            return strongest_features(folder / STATE, folder / WEIGHTS)
        return {}


def _setting_overrides(record: Record, experiment: str) -> list[str] | None:
    """The overrides that train a run's setting in `experiment`, without its seed and its fold."""
    if record.overrides is None:
        return None
    config, data = record.config, record.config.data
    unused = set(config.model.ignores) - {"metric", "loss"}
    dropped = {"name", "seed", "data.fold", *unused, *(f"model.{key}" for key in unused)}
    if data.is_from_frame:  # these named the temporary files that the frames went through
        scratch = data.files["train"].parent
        dropped |= {f"data.{split}" for split, file in data.files.items() if file.parent == scratch}
        dropped.add("data.keep_rows")
    kept = [each for each in record.overrides if split_override(each)[0] not in dropped]
    # A reused run's record names the experiment that first trained it.
    if config.name or experiment != data.name:
        kept.append(unquote_override(f"name={spell(experiment)}"))
    return kept
