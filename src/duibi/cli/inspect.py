"""`duibi inspect`: the audit, as tables or JSON."""

from argparse import Namespace

from duibi.analysis import audit_text
from duibi.cli.grid import grid
from duibi.cli.terminal import Terminal
from duibi.wording import printable
from duibi.workflows.inspect import inspect_data


def inspect(arguments: Namespace, terminal: Terminal) -> int:
    audit = inspect_data(arguments.overrides, arguments.config_dir, arguments.suspects)
    if arguments.json:
        terminal.json(audit)
        return 0
    for table in audit_text.audit_tables(audit):
        terminal.out.print(grid(table))
    for text, is_warning in audit_text.findings(audit):
        terminal.out.print(printable(text), style="yellow" if is_warning else None)
    return 0
