"""`duibi predict`: from --text, a file or standard input, to the screen or a file."""

import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from rich.cells import cell_len, set_cell_size

from duibi.cli.terminal import Terminal
from duibi.data import Example, label_text
from duibi.data.formats import HUB
from duibi.errors import UserError
from duibi.serving.outputs import as_json, prediction_file
from duibi.serving.predictor import Predictor
from duibi.wording import counted, printable


def predict(arguments: Namespace, terminal: Terminal) -> int:
    file, overrides, texts = arguments.file, arguments.overrides, arguments.text
    if arguments.text_pair and not texts:  # a question needs no passage where there are documents
        texts = arguments.text = arguments.text_pair
        arguments.text_pair = None
    if file and "=" in file and not Path(file).exists():  # an override, in the file's place
        file, overrides = None, [file, *overrides]
    if arguments.sample is not None or arguments.interpolate is not None:
        return _imagine(arguments, file, overrides, terminal)
    if not (file or texts or sys.stdin is None or sys.stdin.isatty()):
        file = "-"
    _check(file, arguments)
    read = "/dev/stdin" if file == "-" else file, arguments.support
    output = arguments.output and prediction_file(
        arguments.output, arguments.overwrite, arguments.run, read, arguments.vectors
    )
    choices = arguments.accuracy, arguments.calibrated, arguments.onnx and not arguments.vectors
    predictor = Predictor(arguments.run, overrides, arguments.trust, *choices, arguments.support)
    if texts:
        pairs = zip(texts, arguments.text_pair or [None] * len(texts), strict=True)
        options = arguments.option and tuple(arguments.option)
        examples = (Example(a, text_pair=b, options=options) for a, b in pairs)
        return _show(predictor, examples, arguments.vectors, terminal)
    with _opened(file) as (path, origin):
        if output is None:
            return _show(predictor, predictor.read(path, origin), arguments.vectors, terminal)
        write = predictor.write_vectors if arguments.vectors else predictor.write
        count = write(path, origin, output)
    if terminal.as_json:
        terminal.json({"output": str(arguments.output), "rows": count})
    terminal.note(f"Wrote {counted(count, 'row')} to {arguments.output}")
    return 0


def _imagine(
    arguments: Namespace, file: str | None, overrides: list[str], terminal: Terminal
) -> int:
    is_drawn = arguments.sample is not None
    if file or arguments.output or bool(arguments.text) == is_drawn:
        raise UserError("Give --sample N alone, or --interpolate N with two --text.")
    predictor = Predictor(arguments.run, overrides, arguments.trust)
    count = arguments.sample if is_drawn else arguments.interpolate
    for text in predictor.sample(count, arguments.text or ()):
        if terminal.as_json:
            terminal.json({"output": text})
        else:
            terminal.write(printable(text))
    return 0


def _show(
    predictor: Predictor, examples: Iterable[Example], vectors: bool, terminal: Terminal
) -> int:
    if not vectors:
        _print(predictor.on_examples(examples), terminal)
    for row in chain.from_iterable(predictor.vectors(examples)) if vectors else ():
        if terminal.as_json:
            terminal.json({"vector": row.astype(float).round(6).tolist()})
        else:
            terminal.write(" ".join(f"{value:.6f}" for value in row))
    return 0


def _check(file: str | None, arguments: Namespace) -> None:
    if bool(file) == bool(arguments.text):
        raise UserError("Give either a file or --text TEXT, with --text before each text.")
    if file and file != "-" and not (file.startswith(HUB) or Path(file).expanduser().exists()):
        raise UserError(f"There is no file {file}. To predict on a text, put --text before it.")
    if arguments.text_pair and len(arguments.text_pair) != len(arguments.text or ()):
        raise UserError("Give one --text-pair for each --text.")
    if arguments.option and file:
        raise UserError("--option goes with --text. A file has its options in its own columns.")
    if arguments.output and not file:
        raise UserError("--output adds predictions to the rows of a file. Give a file.")


@contextmanager
def _opened(file: str) -> Iterator[tuple[Path, str]]:
    """The input as a file.

    A pipe goes through a file, since telling its format takes more than one reading.
    """
    path = Path(file).expanduser()
    if file != "-" and not (path.is_fifo() or path.is_char_device()):
        yield path, file
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input.txt")  # a comma is then text, unless the rows show otherwise
        with copy.open("wb") as target:
            if file == "-":
                shutil.copyfileobj(sys.stdin.buffer, target)
            else:
                with path.open("rb") as source:
                    shutil.copyfileobj(source, target)
        yield copy, "Standard input" if file == "-" else file


def _print(predictions: Iterable[Example], terminal: Terminal) -> None:
    for example in predictions:
        if terminal.as_json:
            terminal.json(as_json(example))
            continue
        if example.abstained:
            chance = f"{max((example.probabilities or {}).values()):.3f}"
            terminal.write("\t".join(["(abstains)", chance, *map(printable, example.texts)]))
            continue
        if example.annotation is not None and example.label is None:
            terminal.write("\t".join(map(printable, [example.summary, example.texts[-1]])))
            continue
        chances, label = example.probabilities or {}, printable(label_text(example.label))
        padded = set_cell_size(label, max(map(cell_len, [label, *chances])))
        chance = " + ".join(f"{chances[each]:.3f}" for each in example.labels)
        terminal.write("\t".join([padded, chance, *map(printable, example.texts)]))
