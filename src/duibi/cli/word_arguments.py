"""The arguments of `duibi words`. One that is not given gets the Python function's default."""

from argparse import SUPPRESS, ArgumentParser
from typing import Any


def add_word_tools(words: ArgumentParser) -> dict[str, ArgumentParser]:
    tools = words.add_subparsers(dest="tool", required=True, metavar="TOOL")

    def tool(name: str, summary: str) -> ArgumentParser:
        return tools.add_parser(name, help=summary, description=summary, argument_default=SUPPRESS)

    def number(parser: ArgumentParser, name: str, about: str, kind: Any = int) -> None:
        parser.add_argument(name, type=kind, metavar="N", help=about)

    discover = tool("discover", "find words by their frequency, cohesion and neighbours")
    embed = tool("embed", "train word2vec")
    ngram = tool("ngram", "fit an n-gram language model, and give its perplexity")
    for each in (discover, embed, ngram):
        each.add_argument("texts", metavar="FILE", help="a table, or a text on each line")
    discover.add_argument("-o", "--output", metavar="FILE", help="write a jieba dictionary")
    discover.add_argument("--new", action="store_true", help="only words that jieba lacks")
    number(discover, "--top", "at most so many words; by default 1000")
    number(discover, "--max-length", "characters; by default 4")
    number(discover, "--min-count", "by default 2 to 100, by the size of the corpus")
    number(discover, "--min-cohesion", "in nats; by default 1", float)
    number(discover, "--min-entropy", "on either side, in nats; by default 0.5", float)

    embed.add_argument("-o", "--output", metavar="FILE", required=True, help="the vectors' file")
    embed.add_argument("--method", choices=["skipgram", "cbow"], help="by default skipgram")
    embed.add_argument("--dictionary", metavar="FILE", help="a jieba user dictionary")
    defaults = {"size": 128, "window": 5, "negative": 5, "min-count": 3, "epochs": 10, "seed": 0}
    for name, default in defaults.items():
        number(embed, f"--{name}", f"by default {default}")

    neighbors = tool("neighbors", "list the nearest words")
    neighbors.add_argument("vectors", metavar="VECTORS", help="a file in word2vec's format")
    neighbors.add_argument("words", nargs="+", metavar="WORD")
    neighbors.add_argument("--plot", metavar="FILE", help="draw them, as SVG")

    ngram.add_argument("-o", "--output", metavar="FILE", help="save the model, for suggest")
    number(ngram, "--order", "by default 3")
    ngram.add_argument("--smoothing", choices=["kneser_ney", "backoff", "laplace", "mle"])
    ngram.add_argument("--test", metavar="FILE", help="by default a tenth of the lines is held out")
    ngram.add_argument("--text", action="append", help="a sentence to score; may be repeated")
    for each, unit in ((embed, "words"), (ngram, "characters")):
        about = f"by default {unit}; spaces is for segmented text"
        each.add_argument("--unit", choices=["characters", "words", "spaces"], help=about)

    suggest = tool("suggest", "complete a prefix from an n-gram model")
    suggest.add_argument("model", metavar="MODEL", help="the output of ngram")
    suggest.add_argument("prefix", metavar="PREFIX")

    similar = tool("similar", "rank texts by how like one text they are")
    similar.add_argument("query", metavar="TEXT")
    similar.add_argument("texts", metavar="FILE", nargs="?", help="a table, or a text on each line")
    similar.add_argument("--text", action="append", help="a text to rank; may be repeated")
    similar.add_argument("--by", choices=["edit", "bow", "tfidf"], help="by default edit distance")

    for each, most in ((neighbors, 10), (suggest, 5), (similar, 10)):
        number(each, "--top", f"by default {most}")
    for each in (discover, embed, ngram, similar):
        each.add_argument("--column", type=_column, help="the table's text, by name or index")
    return tools.choices


def _column(given: str) -> str | int:
    return int(given) if given.isdecimal() else given
