"""Tab completion, with Hydra's interface: `duibi train -sc install=bash`.

Hydra completes the groups and the keys. Its own shell scripts know no subcommands, options or
bare file names, so these scripts replace them. Each one passes the line up to the cursor in
COMP_LINE to `duibi train -sc query=SHELL`, which prints a candidate on each line.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from duibi.cli.arguments import build_parsers
from duibi.config.compose import Composer
from duibi.config.groups import HIDDEN_GROUPS
from duibi.errors import UserError
from duibi.schema.settings import INPUT_KEYS, Settings

_INSTALL = {
    "bash": """\
_duibi() {
    local each line=${COMP_LINE:0:COMP_POINT} program=${1/#\\~/$HOME}
    COMPREPLY=()
    while IFS= read -r each; do
        [[ $each ]] && COMPREPLY+=("$each")
    done < <(env COMP_LINE="$line" COMP_WORD="$2" "$program" train -sc query=bash 2>/dev/null)
}
complete -o nospace -F _duibi duibi""",
    "zsh": """\
_duibi() {
    local line="${words[1,CURRENT-1]} ${(q)${(Q)PREFIX}}"
    local -a found
    found=(${(f)"$(env COMP_LINE="$line" ${~words[1]} train -sc query=zsh 2>/dev/null)"})
    compadd -S '' -- ${(M)found:#*[=./]}
    compadd -- ${found:#*[=./]}
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
compdef _duibi duibi""",
    "fish": """\
function __duibi_complete
    set -l program (commandline -cpo)[1]
    env COMP_LINE=(commandline -cp | string join ' ') $program train -sc query=fish 2>/dev/null
end
complete -c duibi -f -a '(__duibi_complete)'""",
}
_UNINSTALL = {
    "bash": "complete -r duibi; unset -f _duibi",
    "zsh": "compdef -d duibi; unfunction _duibi",
    "fish": "complete -e -c duibi; functions -e __duibi_complete",
}
_WITH_OVERRIDES = ("train", "sweep", "inspect")
_TAKE_A_PATH = ("-cd", "--config-dir", "--html", "--markdown", "--latex", "--csv")
_UNFINISHED = ("=", ".", "/")  # a candidate that ends so is followed by no space
# A piece of a shell's word. The last quotation of a line may still be open.
_PIECE = re.compile(r"""\\(.)|'([^']*)(?:'|$)|"([^"]*)(?:"|$)|([^\s\\'"])""", re.DOTALL)
_WORD = re.compile(f"(?:{_PIECE.pattern})+", re.DOTALL)


def shell_completion(request: Sequence[str]) -> str:
    """The answer to `install=SHELL`, `uninstall=SHELL` or `query=SHELL`."""
    action, _, shell = " ".join(request).partition("=")
    if action not in ("install", "uninstall", "query") or shell not in _INSTALL:
        raise UserError(
            "--shell-completion takes install=SHELL or uninstall=SHELL, for bash, zsh or fish. "
            'For example: eval "$(duibi train -sc install=bash)"'
        )
    if action != "query":
        return (_INSTALL if action == "install" else _UNINSTALL)[shell]
    line = os.environ.get("COMP_LINE", "")
    found = complete(line)
    return "\n".join(_for_bash(found, line) if shell == "bash" else found)


def complete(line: str) -> list[str]:
    """The words that the last one of an unfinished command line could become."""
    *before, word = _words(line)[1:] or [""]
    before = [each for each in before if each != "--json"]
    return sorted({each for each in _candidates(before, word) if each.startswith(word)})


def _candidates(before: list[str], word: str) -> list[str]:
    commands = build_parsers().commands
    if not before or before[0] not in commands:
        return [] if before else list(commands)
    command, usage = before[0], commands[before[0]].format_help()
    if word.startswith("-"):
        return re.findall(r"(?<![\w-])--[a-z-]+", usage)
    listed = re.search(rf"\s{re.escape(before[-1])}(?:, \S+)? \[?\{{([\w,-]+)\}}", usage)
    if listed:  # an option's choices
        return listed[1].split(",")
    if before[-1] in ("-sc", "--shell-completion"):
        return [f"{action}={shell}" for action in ("install", "uninstall") for shell in _INSTALL]
    if before == ["sweep"]:
        shipped = (file.name for file in files("duibi.experiments").iterdir())
        return [*(name[:-5] for name in shipped if name.endswith(".yaml")), *_files(word)]
    if command in _WITH_OVERRIDES and before[-1] not in _TAKE_A_PATH:
        with suppress(UserError):
            return _overrides(before, word)
    key, equals, value = word.rpartition("=")
    return [key + equals + name for name in _files(value)]


def _overrides(before: list[str], word: str) -> list[str]:
    """Keys and groups; or after the `=`, the values of one. A sweep's last value is completed."""
    folders = [b for a, b in pairwise(before) if a in ("-cd", "--config-dir")]
    composer = Composer(Path(folders[-1]).expanduser() if folders else None)
    key, equals, value = word.partition("=")
    last = value.rpartition(",")[2]
    head = word.removesuffix(last)
    if equals and (key.lstrip("+") in INPUT_KEYS or last.startswith((".", "/", "~"))):
        return [head + name for name in _files(last)]
    # Of what is typed so far, only the choices of groups change which keys there are.
    pairs = (re.fullmatch(r"(\+?([\w/]+)=[\w/-]+)(,.*)?", each) for each in before)
    choices = [pair[1] for pair in pairs if pair and composer.options(pair[2])]
    if not re.fullmatch(r"[+~]?[\w./]*", key):
        return []
    found = composer.hydra.complete(choices, key + equals)
    if not equals:
        return [each for each in found if each.lstrip("+~").rstrip("=/") not in HIDDEN_GROUPS]
    values = [each.partition("=")[2] for each in found]
    return [head + each for each in (*values, *_literals(Settings, key.split(".")))]


def _literals(kind: Any, path: list[str]) -> Iterator[str]:
    """The values that the schema lists for the setting at `path` within the type `kind`."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        if path and (field := kind.model_fields.get(path[0])):
            yield from _literals(field.annotation, path[1:])
    elif get_origin(kind) is Literal and not path:
        yield from map(str, get_args(kind))
    elif kind is bool and not path:
        yield from ("true", "false")
    else:
        for member in get_args(kind):
            yield from _literals(member, path)


def _files(typed: str) -> list[str]:
    """The names in the folder that `typed` points into. Hidden ones need their dot."""
    folder, slash, start = typed.rpartition("/")
    try:
        entries = list(Path(folder + slash).expanduser().iterdir())
    except OSError, RuntimeError:
        return []
    return [
        f"{folder}{slash}{entry.name}{'/' if entry.is_dir() else ''}"
        for entry in entries
        if entry.name.startswith(start) and (start or not entry.name.startswith("."))
    ]


def _words(line: str) -> list[str]:
    """The line's words without their quotes. After a space, the last one is empty."""
    matches = list(_WORD.finditer(line))
    words = [_unquoted(match[0]) for match in matches]
    return words if matches and matches[-1].end() == len(line) else [*words, ""]


def _unquoted(word: str) -> str:
    return "".join(map("".join, _PIECE.findall(word)))


def _for_bash(found: list[str], line: str) -> Iterator[str]:
    """Bash replaces only COMP_WORD, which begins after an `=` or an open quote, and as it is."""
    typed = os.environ.get("COMP_WORD", "")
    is_quoted = line.removesuffix(typed).endswith(("'", '"'))
    kept = len(_words(line)[-1]) - len(typed if is_quoted else _unquoted(typed))
    for each in found:
        if is_quoted:
            yield each[kept:]
        else:
            escaped = re.sub(r"""[\s\\'"`$&|;<>()\[\]{}*?!#]""", r"\\\g<0>", each[kept:])
            yield escaped if each.endswith(_UNFINISHED) else f"{escaped} "
