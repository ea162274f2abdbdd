"""Hydra's config loader, with each setting of a multirun checked against the run that gets it."""

from contextlib import suppress

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.errors import ConfigCompositionException
from hydra.types import RunMode
from omegaconf import DictConfig

from duibi.config.overrides import is_for_hydra, parse_overrides


class Loader(ConfigLoaderImpl):
    """Hydra composes a multirun's own config with the default in place of a swept group.

    It would refuse `model=lstm,bert model.encoder.layers=1`, since the default model has no layers.
    """

    refused: list[str] | None = None  # the overrides of a sweeper's run that did not compose

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        parsed = parse_overrides(overrides) if run_mode == RunMode.MULTIRUN else []
        values = [o for o in parsed if "." in o.key_or_group and not o.is_hydra_override()]
        later = {value.input_line for value in values}
        first = [override for override in overrides if override not in later]
        config = super().load_configuration(
            config_name, first, run_mode, from_shell, validate_sweep_overrides
        )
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
