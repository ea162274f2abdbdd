"""`duibi words`: the word tools, each with the options of its Python function."""

import math
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from duibi import words as tools
from duibi.cli.grid import grid
from duibi.cli.terminal import Terminal
from duibi.errors import UserError
from duibi.table import table
from duibi.words.corpus import output_file, read_lines
from duibi.words.language_model import held_out_score

type Line = dict[str, Any]


def words(arguments: Namespace, terminal: Terminal) -> int:
    options = {
        k: v for k, v in vars(arguments).items() if k not in ("command", "tool", "json", "debug")
    }
    if output := options.get("output"):
        read = map(options.get, ("texts", "test", "dictionary"))
        output_file(output, options.get("overwrite", False), *read)  # before the work
    own: dict[str, Any] = {
        "discover": _discover,
        "embed": _embed,
        "ngram": _ngram,
        "similar": _similar,
    }
    found = (own.get(arguments.tool) or getattr(tools, arguments.tool))(**options)
    lines = [each if isinstance(each, dict) else asdict(each) for each in found]
    if terminal.as_json:
        for line in lines:
            terminal.json({k: None if v in (math.inf, -math.inf) else v for k, v in line.items()})
    elif lines:
        rows = [
            [f"{v:,.3f}" if isinstance(v, float) else v for v in line.values()] for line in lines
        ]
        texts = (name for name, value in lines[0].items() if isinstance(value, str))
        terminal.out.print(grid(table("", list(lines[0]), rows, *texts)))
    if output or not lines:
        terminal.note(f"Wrote {output}" if output else "Nothing was found.")
    return 0


def _discover(output: str | None = None, overwrite: bool = False, **options: Any) -> Iterable[Any]:
    found = tools.discover(**options)
    if output:
        tools.write_dictionary(found, output, overwrite=overwrite)
    return found


def _embed(**options: Any) -> Iterable[Any]:
    return [{"output": options["output"], "words": tools.embed(**options)}]


def _ngram(
    texts: str,
    column: Any = None,
    output: str | None = None,
    test: str | None = None,
    text: Iterable[str] = (),
    overwrite: bool = False,
    **options: Any,
) -> Iterable[Any]:
    model = tools.ngram(lines := read_lines(texts, column), **options)
    if test:
        scores = [(test, model.score(test, column))]
    elif held_out := held_out_score(lines, **options):
        scores = [("(held out)", held_out)]
    else:
        scores = [("(its own corpus)", model.score(lines))]
    scores += [(each, model.score([each])) for each in text]
    if output:
        model.save(output, overwrite=overwrite)
    return [{"text": name, **asdict(score)} for name, score in scores]


def _similar(
    texts: str | None = None, text: list[str] | None = None, **options: Any
) -> Iterable[Any]:
    if bool(texts) == bool(text):
        raise UserError("Give either a file of texts to rank, or --text before each of them.")
    return tools.similar(texts=texts or text or [], **options)
