"""The commands and their options. This file imports no library."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from duibi.cli.train_help import train_help
from duibi.cli.word_arguments import add_word_tools

_EXAMPLES = """examples:
  duibi inspect data.train=reviews.csv
  duibi train data.train=reviews.csv
  duibi train -m data.train=reviews.csv model=tfidf_lr,lstm,bert seed=0,1,2
  duibi compare --html report.html
  duibi predict HASH --text 送餐很快
"""
_RUN = "a hash, a unique prefix of one, or an MLflow run id"
_INFO_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


class Parsers(NamedTuple):
    main: ArgumentParser
    commands: dict[str, ArgumentParser]
    word_tools: dict[str, ArgumentParser]


def build_parsers() -> Parsers:
    parser = ArgumentParser(
        "duibi",
        description="Compare TF-IDF/LR, LSTM and BERT on your labelled Chinese text.",
        epilog=_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--json", action="store_true", help="write only JSON to stdout")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, **options: Any) -> ArgumentParser:
        return _with_common(commands.add_parser(name, help=summary, description=summary, **options))

    train = command(
        "train",
        "train one run, or with -m a grid of them",
        add_help=False,  # its help lists the configs of a --config-dir, which may come after it
        formatter_class=RawDescriptionHelpFormatter,
    )
    train.add_argument("-h", "--help", action="store_true", help="show this help message and exit")
    train.add_argument("-m", "--multirun", action="store_true", help="sweep values such as lr=a,b")
    instead = train.add_mutually_exclusive_group()
    instead.add_argument(
        "-c", "--cfg", choices=["job", "hydra", "all"], help="only check the config, and show it"
    )
    instead.add_argument(
        "-i",
        "--info",
        nargs="?",
        const="all",
        choices=_INFO_TOPICS,
        help="only show how Hydra composes the config",
    )
    instead.add_argument(
        "-sc",
        "--shell-completion",
        action="store_true",
        help="with install=bash, zsh or fish: print the script for tab completion",
    )
    train.add_argument("-p", "--package", help="with --cfg: show this part alone")
    train.add_argument("--resolve", action="store_true", help="with --cfg: fill in ${...}")

    sweep = command("sweep", "run a study: a grid for each model, the winners over seeds")
    sweep.add_argument("study", metavar="NAME|FILE", help="a shipped study or a YAML file")
    sweep.add_argument(
        "--dry-run", action="store_true", help="check the runs; estimate time and disk"
    )

    compare = command("compare", "say which model of an experiment is better, and how surely")
    compare.add_argument("experiment", nargs="?", help="by default the one used last")
    compare.add_argument("--metric", help="by default the one that the runs were tuned for")
    compare.add_argument("--all", action="store_true", help="show every setting, not the best")
    compare.add_argument("--reference", metavar="MODEL", help="show each row's difference from it")

    inspect = command("inspect", "audit the data: classes, lengths, repeats and leaks")
    inspect.add_argument(
        "--suspects", type=int, default=0, metavar="N", help="list the N likeliest mislabelled rows"
    )

    show = command("show", "show a run, or what differs between two")
    show.add_argument("run", metavar="HASH", help=_RUN)
    show.add_argument("other", metavar="HASH", nargs="?", help="a second run")

    reproduce = command("reproduce", "train a run again, and check that it matches")
    reproduce.add_argument("run", metavar="HASH|FILE", help=f"{_RUN}; or a saved show --json")

    predict = command("predict", "label new texts with a trained run")
    predict.add_argument("run", metavar="HASH", help=f"{_RUN}; or an exported folder")
    predict.add_argument(
        "file", nargs="?", help="a table, or a text on each line; - for standard input"
    )
    predict.add_argument("--text", action="append", help="a text to label; may be repeated")
    predict.add_argument(
        "--text-pair",
        "--question",
        action="append",
        help="the second text or the question, for each --text",
    )
    predict.add_argument("--option", action="append", help="an option to choose from; repeat it")
    predict.add_argument(
        "--vectors", action="store_true", help="give each text's vector; with -o, as a .npy file"
    )
    predict.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="write the file's columns with the prediction: .xlsx, .csv, .tsv or .jsonl",
    )

    predict.add_argument("--support", metavar="FILE", help="labelled examples of other classes")
    predict.add_argument("--sample", type=int, metavar="N", help="have a VAE write N new texts")
    predict.add_argument("--interpolate", type=int, metavar="N", help="or N between two --text")
    predict.add_argument("--calibrated", action="store_true", help="calibrate the chances on dev")
    predict.add_argument(
        "--no-onnx", dest="onnx", action="store_false", help="use torch, though an export has ONNX"
    )

    export = command("export", "write a folder that predicts on its own, and is an MLflow model")
    export.add_argument("run", metavar="HASH", help=_RUN)
    export.add_argument("folder", metavar="DIR", help="a new or empty folder, or an earlier export")
    export.add_argument("--onnx", action="store_true", help="add ONNX, which needs no torch")
    export.add_argument("--int8", action="store_true", help="the same, with 8-bit weights")

    tools = add_word_tools(command("words", "find new words; word vectors, n-grams, like texts"))
    for each in tools.values():
        _with_common(each)

    ui = command("ui", "open the MLflow UI on 127.0.0.1")
    ui.add_argument("--port", type=int, help="by default 5000, or any free one")

    for each in (sweep, compare):
        each.add_argument(
            "--margin",
            type=float,
            metavar="POINTS",
            help="how far behind the best the cheapest model may be; by default 2",
        )
        each.add_argument("--html", metavar="FILE", help="write the report")
        each.add_argument("--no-rows", action="store_true", help="keep texts out of the report")
        for kind in ("Markdown", "LaTeX", "CSV"):
            each.add_argument(f"--{kind.lower()}", metavar="FILE", help=f"write a {kind} table")
    for each in (train, sweep, inspect):
        each.add_argument(
            "-cd", "--config-dir", type=Path, help="your own configs; by default ./conf"
        )
    for each in (predict, export):
        each.add_argument(
            "--accuracy",
            type=float,
            metavar="SHARE",
            help="abstain so as to reach it, such as 0.97",
        )
    writers = (tools[name] for name in ("discover", "embed", "neighbors", "ngram"))
    for each in (sweep, compare, predict, export, *writers):
        each.add_argument(
            "--overwrite", action="store_true", help="also replace what is not duibi's own output"
        )
    for each in (reproduce, predict, export):
        each.add_argument("--trust", action="store_true", help="allow classes from outside duibi")
    for each in (train, sweep, inspect, reproduce, predict):
        each.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    return Parsers(parser, commands.choices, tools)


def parse_arguments(argv: Sequence[str]) -> Namespace:
    parser, commands, tools = build_parsers()
    # argparse cannot mix options and positionals under a subcommand, so that is parsed apart.
    name = next((word for word in argv if word != "--json"), None)
    if name not in commands:
        return parser.parse_args(argv)
    rest = list(argv)
    rest.remove(name)
    given, chosen = Namespace(command=name, json=False, debug=False), commands[name]
    if name == "words":
        if (tool := next((word for word in rest if word != "--json"), None)) not in tools:
            return parser.parse_args(argv)
        rest.remove(tool)
        given.tool, chosen = tool, tools[tool]
    arguments = chosen.parse_intermixed_args(rest, given)
    if name == "train" and arguments.help:
        print(chosen.format_help(), train_help(arguments.config_dir), sep="\n", end="")
        chosen.exit()
    return arguments


def _with_common(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument("--json", action="store_true", help="write only JSON to stdout")
    parser.add_argument("--debug", action="store_true", help="show tracebacks")
    return parser
