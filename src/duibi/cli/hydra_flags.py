"""`duibi train` with --cfg, --info or --shell-completion, which train nothing and need no store."""

from argparse import Namespace

import yaml

from duibi.cli.completion import shell_completion
from duibi.cli.terminal import Terminal
from duibi.config.compose import Composer
from duibi.config.overrides import quote_override
from duibi.imports import importing


def train(arguments: Namespace, terminal: Terminal) -> int:
    if arguments.shell_completion:
        terminal.write(shell_completion(arguments.overrides))
        return 0
    composer = Composer(arguments.config_dir)
    overrides = composer.completed([quote_override(each, False) for each in arguments.overrides])
    if arguments.info:
        shown = text = composer.info(overrides, arguments.info)
    else:
        if arguments.cfg != "hydra":
            with importing():
                from duibi.workflows.check import check_settings  # completion need not wait for it

            check_settings(composer, overrides)
        shown = composer.show(overrides, arguments.cfg, arguments.package, arguments.resolve)
        text = yaml.safe_dump(shown, allow_unicode=True, sort_keys=False).removesuffix("\n...\n")
    if arguments.json:
        terminal.json(shown)
    else:
        terminal.write(text.rstrip())
    return 0
