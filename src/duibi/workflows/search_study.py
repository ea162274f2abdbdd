"""Optuna's study, with its sampler and storage. It prints nothing, and its errors are explained."""

import logging
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from typing import Any, Literal, Self

import optuna
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from optuna.distributions import check_distribution_compatibility
from optuna.exceptions import StorageInternalError
from optuna.samplers import BaseSampler, CmaEsSampler, GridSampler
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, Trial, TrialState
from pydantic import Field, PositiveInt
from sqlalchemy import NullPool, create_engine, inspect
from sqlalchemy.exc import SQLAlchemyError

from duibi.errors import StoreError, UserError, first_line
from duibi.schema.checked import Checked
from duibi.schema.record import Result
from duibi.workflows.search_space import SearchSpace

log = logging.getLogger(__name__)

_SEEDS = 2**32


class SearchSettings(Checked):
    """`hydra.sweeper`, as conf/hydra/sweeper/optuna.yaml explains it."""

    target: str = Field(alias="_target_")
    sampler: dict[str, Any]
    n_trials: PositiveInt
    n_jobs: PositiveInt
    direction: Literal["maximize", "minimize"]
    params: dict[str, Any] | None
    storage: str | None
    study_name: str | None = Field(coerce_numbers_to_str=True)


class SearchStudy:
    """An Optuna study: `ask` for a batch of trials and `tell` their results, until none is left."""

    def __init__(self, settings: SearchSettings, space: SearchSpace) -> None:
        self._settings, self._space = settings, space
        self._left = settings.n_trials
        self._asked: list[Trial] = []

    def __enter__(self) -> Self:
        with ExitStack() as exits, _quietly():
            sampler = _sampler(self._settings.sampler, self._space)
            self._study = self._open(sampler, exits)
            earlier = self._study.get_trials(deepcopy=False)
            self._check_against(earlier)
            if isinstance(sampler, GridSampler):
                self._left = min(self._left, math.prod(map(len, self._space.grid().values())))
            elif earlier and isinstance(seed := self._settings.sampler.get("seed"), int):
                # With the same seed it would draw the stored trials again.
                anew = {"seed": (seed + len(earlier)) % _SEEDS}
                self._study.sampler = _sampler(self._settings.sampler | anew, self._space)
            if self._settings.storage:
                log.info("The study %s has %d earlier trials", self._study.study_name, len(earlier))
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._exits, suppress(StoreError), _quietly():
            for trial in self._asked:  # or a stored study would show them as running for ever
                self._end(trial, math.nan)

    def ask(self) -> list[dict[str, Any]]:
        """The values of each trial in the next batch."""
        with _quietly():
            sampler = self._study.sampler
            if isinstance(sampler, GridSampler) and sampler.is_exhausted(self._study):
                return []
            for _ in range(min(self._settings.n_jobs, self._left)):
                try:
                    self._asked.append(self._study.ask(self._space.distributions))
                except (TypeError, ValueError) as error:  # a sampler checks few of its options
                    raise UserError(
                        f"hydra.sweeper.sampler failed: {_reason(error)}. Check its options."
                    ) from error
            self._left -= len(self._asked)
            return [trial.params for trial in self._asked]

    def tell(self, results: Sequence[Result]) -> None:
        with _quietly():
            for result in results:
                self._asked[0].set_user_attr("name", result.name)
                self._asked[0].set_user_attr("hash", result.hash)
                self._end(self._asked.pop(0), result.objective)

    def best(self) -> FrozenTrial | None:
        with _quietly():
            scored = self._study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
            return self._study.best_trial if scored else None

    def _end(self, trial: Trial, score: float) -> None:
        try:
            self._study.tell(trial, score)  # NaN fails it
        except RuntimeError as error:  # a sampler that has run out can stop only optimize()
            if "Study.stop" not in str(error):
                raise
            self._left = 0

    def _open(self, sampler: BaseSampler, exits: ExitStack) -> optuna.Study:
        settings, storage = self._settings, None
        try:
            if settings.storage:
                storage = _storage(settings.storage)
                exits.callback(storage.engine.dispose)
            return optuna.create_study(
                storage=storage,
                sampler=sampler,
                study_name=settings.study_name,
                direction=settings.direction,
                load_if_exists=True,
            )
        except Exception as error:  # each driver has its own
            # The URL is not shown, since it may hold a password.
            raise UserError(
                f"hydra.sweeper.storage cannot be opened: {_reason(error)}. Give the URL of a "
                "database for Optuna alone, as in sqlite:///optuna.db."
            ) from error

    def _check_against(self, earlier: Sequence[FrozenTrial]) -> None:
        study, advice = self._study, "Give another hydra.sweeper.study_name."
        if [each.name.lower() for each in study.directions] != [self._settings.direction]:
            raise UserError(f"The stored study {study.study_name} has another direction. {advice}")
        stored = {name: each for trial in earlier for name, each in trial.distributions.items()}
        for name in filter(stored.__contains__, self._space.distributions):
            try:
                check_distribution_compatibility(stored[name], self._space.distributions[name])
            except ValueError as error:
                raise UserError(
                    f"The stored study {study.study_name} has other choices, or another kind of "
                    f"range, for {name}. {advice}"
                ) from error


def _storage(url: str) -> RDBStorage:
    tables = inspect(create_engine(url, poolclass=NullPool)).get_table_names()
    if "alembic_version" in tables and "studies" not in tables:  # Optuna would add its own first
        raise ValueError("it holds the tables of another program, such as MLflow")
    return RDBStorage(url)


def _sampler(config: dict[str, Any], space: SearchSpace) -> BaseSampler:
    seed = config.get("seed")
    if seed is not None and not (isinstance(seed, int) and 0 <= seed < _SEEDS):
        raise UserError(
            f"hydra.sweeper.sampler.seed={seed} is not allowed. Give 0 to {_SEEDS - 1}."
        )
    grid = [space.grid()] if str(config.get("_target_")).endswith(".GridSampler") else []
    try:
        sampler = instantiate(config, _partial_=True, _convert_="all")(*grid)
    except (InstantiationException, TypeError, ValueError) as error:
        raise UserError(f"hydra.sweeper.sampler cannot be built: {_reason(error)}.") from error
    if isinstance(sampler, CmaEsSampler) and not find_spec("cmaes"):
        raise UserError("CMA-ES comes with the extra [optuna]: install duibi again with that.")
    return sampler


@contextmanager
def _quietly() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (SQLAlchemyError, StorageInternalError) as error:
        raise StoreError(f"hydra.sweeper.storage failed: {_reason(error)}.") from error
    finally:
        optuna.logging.set_verbosity(verbosity)


def _reason(error: BaseException) -> str:
    return first_line(error.__cause__ or error).rstrip(".:")
