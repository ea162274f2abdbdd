"""Hydra, used as a library: it composes configs and expands sweeps, and is never initialised."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from duibi.config.brackets import split_items
from duibi.config.loader import Loader
from duibi.config.overrides import is_for_hydra, parse_overrides, quote_override, quote_text
from duibi.errors import UserError, suggest
from duibi.schema.checked import flatten
from duibi.schema.settings import AXES, Settings, split_override

log = logging.getLogger(__name__)

_BUILT_IN = "hydra._internal.core_plugins."


@dataclass
class _Known:
    """What Hydra takes a tenth of a second to find out."""

    bases: dict[tuple[str, ...], tuple[Any, str]] = field(default_factory=dict)  # by choices
    options: dict[str, list[str]] = field(default_factory=dict)  # by group


_SHIPPED = _Known()


class Composer:
    """Takes overrides that `expand` or `quote_override` has made fit for Hydra."""

    def __init__(self, config_dir: Path | None = None) -> None:
        if config_dir and not config_dir.is_dir():
            raise UserError(f"--config-dir {config_dir} is not a folder.")
        search_path = create_config_search_path("pkg://duibi.conf")
        if (own := config_dir or Path("conf")).is_dir():
            for file in own.glob("*/*.yaml"):
                if (
                    files("duibi.conf").joinpath(file.parent.name, file.name).is_file()
                    and not (own / "__init__.py").exists()
                ):
                    log.warning("%s is not read, since duibi has one of that name. Rename it", file)
            last = SearchPathQuery(provider="schema")
            search_path.prepend("project", f"file://{own.resolve()}", anchor=last)
        self._loader = Loader(search_path)
        self.hydra = Hydra("duibi", self._loader)
        self._own = _Known()  # a user's files may change, so this lasts one launch
        self._known = self._own if own.is_dir() else _SHIPPED

    def options(self, group: str) -> list[str]:
        if group not in (known := self._known.options):
            known[group] = self.hydra.config_loader.get_group_options(group)
        return known[group]

    def settings(self, overrides: Sequence[str]) -> Settings:
        """Hydra composes each choice of config files once; a sweep's values go on top of that."""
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
            ConfigLoaderImpl.validate_sweep_overrides_legal(parsed, RunMode.RUN, from_shell=True)
            ConfigLoaderImpl._apply_overrides_to_config(parsed, config)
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
        """The same as `grid`, for overrides as they were typed."""
        return self.grid([quote_override(override, multirun=True) for override in overrides])

    def grid(self, overrides: list[str]) -> list[list[str]]:
        """The overrides of each run in a grid, as Hydra's own sweeper would list them."""
        parse_overrides(overrides)
        parser = OverridesParser.create(self.hydra.config_loader)
        try:
            runs = BasicSweeper.split_arguments(parser.parse_overrides(overrides), None)[0]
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
            launcher=not hydra.launcher._target_.startswith(_BUILT_IN) or bool(hydra.callbacks),
            sweeper=not hydra.sweeper._target_.startswith(_BUILT_IN) or bool(hydra.sweeper.params),
        )

    def multirun(self, overrides: Sequence[str], job: Callable[[DictConfig], float]) -> None:
        try:
            self.hydra.multirun("config", job, list(overrides), with_log_configuration=False)
        except HydraException as error:
            raise UserError(self._explain(error, self._loader.refused or overrides)) from error

    def show(self, overrides: Sequence[str], what: str, package: str | None, resolve: bool) -> Any:
        """The config as `--cfg` shows it."""
        config = self._compose(overrides, RunMode.RUN)
        shown = self.hydra.get_sanitized_cfg(config, what)
        if package and (shown := OmegaConf.select(shown, package)) is None:
            raise UserError(f"--package {package} is not in the config. Try model or data.")
        if not OmegaConf.is_config(shown):
            return shown
        return OmegaConf.to_container(shown, resolve=resolve and what == "job", enum_to_str=True)

    def _compose(self, overrides: Sequence[str], mode: RunMode) -> DictConfig:
        parse_overrides(list(overrides))
        with self._explaining(overrides):
            return self.hydra.compose_config("config", list(overrides), mode)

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
            is_text = several[1].startswith("data.text=")
            join = ", or put them in [brackets] to join the columns" * is_text
            key, value = several[1].split("=", 1)
            whole = f"{key}={quote_text(','.join(v.strip("'") for v in split_items(value)))}"
            quotes = f' One name with a comma in it needs quotes: "{whole}".'
            quotes *= key.startswith("data.")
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
        if not alike and key.startswith(("hydra.sweeper.sampler.", "hydra.sweeper.params.")):
            hint = f" To add it, write +{key}."
        command = " ".join(["duibi train", *choices, "--cfg hydra"])
        return f"There is no setting {key}.{hint} {command} lists them all."


class Plugins(NamedTuple):
    """Whether a multirun names a launcher, or a sweeper, that is not Hydra's plain one."""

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
