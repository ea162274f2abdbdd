"""Hydra, used as a library: it composes configs and expands sweeps, and is never initialised."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from duibi.config.brackets import split_items
from duibi.config.groups import project_folder
from duibi.config.hydra_adapter import HydraAdapter, Task, apply_values, is_built_in
from duibi.config.overrides import is_for_hydra, parse_overrides, quote_override, quote_text
from duibi.errors import UserError, suggest
from duibi.schema.checked import flatten
from duibi.schema.settings import AXES, Settings, split_override

log = logging.getLogger(__name__)


@dataclass
class _Known:
    """A cache of composed configs and of groups' options: each takes Hydra 0.1 seconds."""

    bases: dict[tuple[str, ...], tuple[Any, str]] = field(default_factory=dict)  # by choices
    options: dict[str, list[str]] = field(default_factory=dict)  # by group


_SHIPPED = _Known()


class Composer:
    """Composes configs from overrides, and explains Hydra's errors.

    Its methods take overrides that `expand` or `quote_override` has made fit for Hydra.
    """

    def __init__(self, config_dir: Path | None = None) -> None:
        if config_dir and not config_dir.is_dir():
            raise UserError(f"--config-dir {config_dir} is not a folder.")
        self.project = own = project_folder(config_dir)
        if own:
            for file in own.glob("*/*.yaml"):
                if (
                    files("duibi.conf").joinpath(file.parent.name, file.name).is_file()
                    and not (own / "__init__.py").exists()
                ):
                    log.warning("%s is not read, since duibi has one of that name. Rename it", file)
        self.hydra = HydraAdapter(own)
        self._own = _Known()  # a user's files may change, so this lasts one launch
        self._known = self._own if own else _SHIPPED

    def options(self, group: str) -> list[str]:
        if group not in (known := self._known.options):
            known[group] = self.hydra.options(group)
        return known[group]

    def settings(self, overrides: Sequence[str]) -> Settings:
        """One run's settings. Each choice of config files is composed once, for a whole sweep."""
        values = [override for override in overrides if _sets_a_value(override)]
        choices = tuple(override for override in overrides if override not in values)
        may_search = any(map(is_for_hydra, choices))  # hydra.searchpath
        if choices not in (bases := (self._own if may_search else self._known).bases):
            config = self._compose(choices, RunMode.RUN)
            bases[choices] = _job_values(config, False), config.hydra.runtime.choices.model
        base, model = bases[choices]
        config = OmegaConf.create(base, flags={"struct": True})
        parsed = parse_overrides(values)
        with self._explaining(overrides):
            apply_values(parsed, config)
        return resolve(config, model)

    def completed(self, overrides: Sequence[str]) -> list[str]:
        """The overrides, with the default model of their task where they choose none."""
        is_chosen = any(split_override(override)[0] == "model" for override in overrides)
        if not is_chosen and any(re.match(r"prune\.\w+=(?!null)", each) for each in overrides):
            return [*overrides, "model=bert"]
        choices = [each for each in overrides if split_override(each)[0] in ("data", "task")]
        if is_chosen or not choices:
            return list(overrides)
        model = self.settings(self.expand(choices)[0]).data.spec.default_model
        return [*overrides, f"model={model}"] if model else list(overrides)

    def expand(self, overrides: Sequence[str]) -> list[list[str]]:
        """The overrides of each run in a grid, from overrides as they were typed."""
        return self.grid([quote_override(override, multirun=True) for override in overrides])

    def grid(self, overrides: list[str]) -> list[list[str]]:
        """The overrides of each run in a grid, as Hydra's own sweeper would list them."""
        parse_overrides(overrides)
        try:
            runs = self.hydra.grid(overrides)
        except HydraException as error:
            raise UserError(f"{error}. Use range(), a list, or hydra/sweeper=optuna.") from error
        if not runs:
            raise UserError(f"The sweep {' '.join(overrides)} has no runs. Check its ranges.")
        return runs

    def plugins(self, overrides: Sequence[str]) -> Plugins:
        config = self._compose(overrides, RunMode.MULTIRUN)
        hydra = config.hydra
        return Plugins(
            config,
            launcher=not is_built_in(hydra.launcher) or bool(hydra.callbacks),
            sweeper=not is_built_in(hydra.sweeper) or bool(hydra.sweeper.params),
        )

    def multirun(self, overrides: Sequence[str], job: Task) -> None:
        try:
            self.hydra.multirun(overrides, job)
        except HydraException as error:
            raise UserError(self._explain(error, self.hydra.refused or overrides)) from error

    def show(self, overrides: Sequence[str], what: str, package: str | None, resolve: bool) -> Any:
        """The config as `--cfg` shows it."""
        config = self._compose(overrides, RunMode.RUN)
        shown = self.hydra.section(config, what)
        if package and (shown := OmegaConf.select(shown, package)) is None:
            raise UserError(f"--package {package} is not in the config. Try model or data.")
        if not OmegaConf.is_config(shown):
            return shown
        return OmegaConf.to_container(shown, resolve=resolve and what == "job", enum_to_str=True)

    def info(self, overrides: Sequence[str], topic: str) -> str:
        """The text of Hydra's `--info`."""
        self._compose(overrides, RunMode.RUN)  # Hydra would report a mistake by ending the process
        return self.hydra.info(topic, overrides)

    def _compose(self, overrides: Sequence[str], mode: RunMode) -> DictConfig:
        parse_overrides(list(overrides))
        with self._explaining(overrides):
            return self.hydra.compose(overrides, mode)

    @contextmanager
    def _explaining(self, overrides: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
            raise UserError(self._explain(error, overrides)) from error

    def _explain(self, error: Exception, overrides: Sequence[str]) -> str:
        message = str(error).strip()
        if isinstance(error, UnicodeError):
            return f"A config in your conf folder is not in UTF-8 ({message}). Save it as that."
        if isinstance(error, MissingConfigException) and error.missing_cfg_file:
            group, _, name = error.missing_cfg_file.rpartition("/")
            hint = suggest(name, self.options(group))
            if group == "data" and "." in name:
                hint = f"For a file of your own, write data.train={name}."
            elif name.startswith("submitit"):
                hint = "It comes with the extra [slurm]: install duibi again with that."
            elif "，" in name:
                hint = "Separate the values of a sweep with an ASCII comma."
            elif group == "model" and not hint.startswith("Did"):
                hint += (
                    " Your own are read from ./conf/model, so launch from their project's folder."
                )
            elif group == "loss" and name in ("mse", "mae"):
                hint = f"Give loss={'squared' if name == 'mse' else 'absolute'}."
            elif group == "clean":
                hint += " A single step is switched on as in clean.html=true."
            elif group.startswith("data/"):
                hint = "For a file of your own, write data.train=FILE."
            return f"There is no config {group}={name}. {hint}"
        if unknown := re.match(r"Could not override '([^']+)'", message):
            return self._unknown_key(unknown[1], overrides)
        if several := re.match(r"Ambiguous value for argument '(.*)'", message):
            key, value = several[1].split("=", 1)
            join = ", or put them in [brackets] to join the columns" if key == "data.text" else ""
            whole = f"{key}={quote_text(','.join(v.strip("'") for v in split_items(value)))}"
            quotes = f' One name with a comma in it needs quotes: "{whole}".'
            quotes = quotes if key.startswith("data.") else ""
            return f"{several[1]} has several values. Add -m to sweep over them{join}.{quotes}"
        return message.partition("\n\nConfig search path")[0]

    def _unknown_key(self, key: str, overrides: Sequence[str]) -> str:
        if key == "hydra/sweeper/sampler":
            return f"{key} needs hydra/sweeper=optuna."
        if key.startswith("hydra."):
            return self._unknown_hydra_key(key, overrides)
        group = next((name for name in ("loss", "task") if key.startswith(f"{name}.")), "model")
        models = [o for o in overrides if split_override(o)[0] == group][-1:]
        config = flatten(self.show(models, "job", None, False))
        keys = ["data", "model", "task", "loss", "clean"]
        keys += [name for name in config if not name.endswith("_target_")]
        alike = [name for name in keys if name.endswith(f".{key.rpartition('.')[2]}")]
        alike += get_close_matches(key, keys, n=1, cutoff=0.8)
        whose = f" for {models[0]}" if models and key.startswith(f"{group}.") else ""
        hint = f" Did you mean {alike[0]}?" if alike else ""
        command = " ".join(["duibi train", *models, "--cfg job"])
        if group == "loss" and not alike:
            hint = " Each loss has its own, as in loss=focal loss.gamma=1."
        if whose and not alike and group == "model":
            hint = " In a study, each model can have settings of its own."
        return f"There is no setting {key}{whose}.{hint} {command} lists them all."

    def _unknown_hydra_key(self, key: str, overrides: Sequence[str]) -> str:
        choices = [override for override in overrides if override.startswith("hydra/")]
        keys = flatten(self.show(choices, "hydra", None, False))
        section, _, name = key.rpartition(".")
        beside = [k.rpartition(".")[2] for k in keys if k.rpartition(".")[0] == section]
        alike = get_close_matches(name, beside, n=1, cutoff=0.75)
        hint = f" Did you mean {section}.{alike[0]}?" if alike else ""
        if not alike and key.startswith("hydra.sweeper.sampler."):
            hint = f" To add it, write +{key}."
        command = " ".join(["duibi train", *choices, "--cfg hydra"])
        return f"There is no setting {key}.{hint} {command} lists them all."


class Plugins(NamedTuple):
    """A multirun's config, and whether it needs Hydra to launch, or to sweep."""

    config: DictConfig
    launcher: bool
    sweeper: bool


def resolve(config: DictConfig, model_choice: str) -> Settings:
    try:
        values = _job_values(config, True)
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}.") from error
    if isinstance(model := values.get("model"), dict) and model.get("name") is None:
        model["name"] = model_choice
    if isinstance(model, dict) and model.keys() & {"model", *AXES}:
        raise UserError(
            f"model={model_choice} puts top-level settings under model. "
            "Begin its config file with the line: # @package _global_"
        )
    return Settings.checked(values)


def _job_values(config: DictConfig, resolved: bool) -> Any:
    if "hydra" in config:
        config = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    return OmegaConf.to_container(config, resolve=resolved, throw_on_missing=resolved)


def _sets_a_value(override: str) -> bool:
    key = override.partition("=")[0]
    return key in (*AXES, "name", "metric", "long_text", "sampling", "teacher") or bool(
        re.fullmatch(r"(?!hydra)\w+(\.\w+)+", key)
    )
