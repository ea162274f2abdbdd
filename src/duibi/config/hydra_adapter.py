"""The adapter over Hydra's private API, which no other module calls.

Hydra's public entry points own the process: its arguments, its logging and a global singleton.
duibi is also a library, so it drives the classes behind them. A new Hydra is met here alone.
"""

import io
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import _locate, create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.errors import ConfigCompositionException, HydraException
from hydra.plugins.completion_plugin import DefaultCompletionPlugin
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, open_dict
from omegaconf.errors import OmegaConfBaseException

from duibi.config.overrides import is_for_hydra, parse_overrides, quote_override
from duibi.schema.checked import flatten

type Task = Callable[[DictConfig], float]

_CONFIG = "config"
_PARAMS = "hydra.sweeper.params"


class HydraAdapter:
    """Hydra over duibi's configs, and then over those in the `project` folder."""

    def __init__(self, project: Path | None) -> None:
        search_path = create_config_search_path("pkg://duibi.conf")
        if project:
            last = SearchPathQuery(provider="schema")
            search_path.prepend("project", f"file://{project.resolve()}", anchor=last)
        self._loader = _Loader(search_path)
        self._hydra = Hydra("duibi", self._loader)

    @property
    def refused(self) -> list[str] | None:
        """The overrides of a sweeper's run that did not compose."""
        return self._loader.refused

    def options(self, group: str) -> list[str]:
        return self._loader.get_group_options(group)

    def compose(self, overrides: Sequence[str], mode: RunMode) -> DictConfig:
        return self._hydra.compose_config(_CONFIG, list(overrides), mode)

    def section(self, config: DictConfig, name: str) -> DictConfig:
        """The part of a config that `--cfg job`, `hydra` or `all` shows."""
        return self._hydra.get_sanitized_cfg(config, name)

    def grid(self, overrides: list[str]) -> list[list[str]]:
        """The overrides of each run, as the basic sweeper lists them."""
        parsed = OverridesParser.create(self._loader).parse_overrides(overrides)
        return BasicSweeper.split_arguments(parsed, None)[0]

    def multirun(self, overrides: Sequence[str], task: Task) -> None:
        self._hydra.multirun(_CONFIG, task, list(overrides), with_log_configuration=False)

    def launchers(self, config: DictConfig) -> Callable[[Task], Launcher]:
        """A factory of the config's launcher. Those that it makes share Hydra's callbacks."""
        context = HydraContext(self._loader, Callbacks(config))
        return lambda task: Plugins.instance().instantiate_launcher(context, task, config)

    def info(self, topic: str, overrides: Sequence[str]) -> str:
        """The text of `--info`. Hydra sets up the root logger to print it, which is undone."""
        root = logging.getLogger()
        handlers, level = root.handlers, root.level
        root.handlers = []
        try:
            with redirect_stdout(io.StringIO()) as text:
                self._hydra.show_info(topic, _CONFIG, list(overrides))
        finally:
            root.handlers = handlers
            root.setLevel(level)
        return text.getvalue()

    def complete(self, choices: Sequence[str], word: str) -> list[str]:
        """Hydra's own completions of `word`, after these choices of config groups."""
        plugin = DefaultCompletionPlugin(self._loader)  # its _query fails on Python 3.14's argparse
        found, is_option = plugin._query_config_groups(word, _CONFIG, list(choices))
        if not is_option:
            with suppress(HydraException, OmegaConfBaseException):
                found += plugin._get_matches(self.compose(choices, RunMode.RUN), word)
        return found


def apply_values(overrides: list[Override], config: DictConfig) -> None:
    """Sets single values in a config that is already composed."""
    ConfigLoaderImpl.validate_sweep_overrides_legal(overrides, RunMode.RUN, from_shell=True)
    ConfigLoaderImpl._apply_overrides_to_config(overrides, config)


def is_built_in(plugin: DictConfig) -> bool:
    """Whether a launcher's or a sweeper's config is that of Hydra's basic one."""
    return plugin._target_.startswith("hydra._internal.core_plugins.")


class _Loader(ConfigLoaderImpl):
    """Hydra's config loader, with each setting of a multirun checked against the run that gets it.

    Hydra composes a multirun's own config with the default in place of a swept group. It would
    refuse `model=lstm,bert model.encoder.layers=1`, since the default model has no layers.
    """

    refused: list[str] | None = None

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        parsed = parse_overrides(overrides)
        params = [o for o in parsed if f"{o.key_or_group}.".startswith(f"{_PARAMS}.")]
        values = [o for o in parsed if "." in o.key_or_group and not o.is_hydra_override()]
        values = values if run_mode == RunMode.MULTIRUN else []
        later = {override.input_line for override in (*params, *values)}
        first = [override for override in overrides if override not in later]
        config = super().load_configuration(
            config_name, first, run_mode, from_shell, validate_sweep_overrides
        )
        if params:
            _set_params(config.hydra.sweeper, params)
        for value in (value for value in values if not value.is_sweep_override()):
            with suppress(ConfigCompositionException):  # hydra.sweep.dir may interpolate the rest
                self._apply_overrides_to_config([value], config)
        if values:
            config.hydra.overrides.task = [o for o in overrides if not is_for_hydra(o)]
        return config

    def load_sweep_config(
        self, master_config: DictConfig, sweep_overrides: list[str]
    ) -> DictConfig:
        try:
            return super().load_sweep_config(master_config, sweep_overrides)
        except ConfigCompositionException:
            self.refused = sweep_overrides
            raise


def _set_params(sweeper: DictConfig, overrides: list[Override]) -> None:
    """Applies overrides of `hydra.sweeper.params`, a flat mapping from each setting to its range.

    OmegaConf cannot add a key to the basic sweeper's, which is typed and null.
    """
    params: dict[str, Any] = flatten(sweeper.get("params") or {})
    for override in overrides:
        key = override.key_or_group.removeprefix(_PARAMS).removeprefix(".")
        if override.is_delete() or not (key or override.value()):
            params = {name: each for name, each in params.items() if key and name != key}
        else:
            params |= _ranges(key, override)
    with open_dict(sweeper):
        sweeper.params = params or None


def _ranges(key: str, override: Override) -> Iterator[tuple[str, str]]:
    """The settings that an override of the sweeper's params names, each with its range as text."""
    value = override.value()
    if key:
        value = {key: value if isinstance(value, str) else override.get_value_string()}
    if not isinstance(value, dict):
        raise ConfigCompositionException(f"Name a setting, as in +{_PARAMS}.seed=0,1.")
    for name, each in flatten(value).items():
        yield name, quote_override(f"{name}={each}", multirun=True).partition("=")[2]


def locate(target: str) -> Any:
    """Imports what a `_target_` names. Hydra's public `get_object` would also log each failure."""
    return _locate(target)
