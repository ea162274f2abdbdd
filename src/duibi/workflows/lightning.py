"""`duibi.lightning`: a run's LightningModule and DataModule, for a Trainer of the user's own."""

from collections.abc import Sequence
from contextlib import closing

from duibi.config.compose import Composer
from duibi.config.overrides import quote_override
from duibi.config.software import Software
from duibi.config.user_code import project_on_path
from duibi.errors import UserError
from duibi.launch.session import TrainingSession
from duibi.planning.planner import Planner
from duibi.training.base_module import BaseModule, RuleModule
from duibi.training.datamodule import TextDataModule

type Parts = tuple[BaseModule, TextDataModule]


def lightning_parts(overrides: Sequence[str]) -> Parts:
    composer = Composer()
    given = composer.completed([quote_override(each, multirun=False) for each in overrides])
    settings = composer.settings(given)
    if settings.watching or any(settings.steering.values()):
        raise UserError("Give Trainer options and callbacks to your own Trainer.")
    with project_on_path(), closing(TrainingSession(Software())) as session:
        module, data = session.lightning(Planner().plan(settings, given))
    if isinstance(module, RuleModule):
        raise UserError("model=baseline has no weights to train. Give model=lstm or model=bert.")
    return module, data
