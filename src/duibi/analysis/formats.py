"""The comparison as Markdown, LaTeX and CSV. In each, users' names stay text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

from duibi.analysis.comparison import Comparison, Group, Pair
from duibi.analysis.groups import described
from duibi.analysis.tables import (
    comparison_tables,
    groups_table,
    score_columns,
    scores_title,
    sizes_table,
)
from duibi.analysis.verdict import NEXT_STEPS, basis, main_pairs
from duibi.data import as_spreadsheet_text
from duibi.table import TextTable
from duibi.wording import printable

# An underscore inside a word starts nothing, and is common in names.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)]")
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "#$%&_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # after \\ they would be its options
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
)
_LATEX_NEEDS = r"% Needs \usepackage{booktabs,graphicx}, and for Chinese names ctex with xelatex."
_CSV_FIELDS = (
    *("dev", "mean", "sd", "low", "high", "unseen", "unseen_low", "unseen_high"),
    *("train_rows", "train_seconds", "peak_memory_mb", "parameters", "rows_per_second", "hardware"),
)


def markdown(comparison: Comparison) -> str:
    blocks = [escape_markdown(each) for each in (*comparison.verdict, basis(comparison))]
    blocks.append("\n".join(f"- {escape_markdown(each)}" for each in comparison.cautions))
    blocks += ["\n".join(markdown_table(each)) for each in comparison_tables(comparison)]
    if comparison.next_steps:
        blocks += [NEXT_STEPS, "\n".join(f"    {printable(c)}" for c in comparison.next_steps)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def markdown_table(table: TextTable) -> Iterator[str]:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    yield f"### {escape_markdown(table.title)}\n"
    yield line(map(escape_markdown, table.header))
    yield line("---" if name in table.words else "---:" for name in table.header)
    yield from (line(escape_markdown(f" {cell}")[1:] for cell in row) for row in table.rows)


def escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text))


def latex(comparison: Comparison) -> str:
    title = f"{scores_title(comparison)}."
    if comparison.reference:
        title += f" The reference is {comparison.reference}."
    columns = [*score_columns(comparison), "training", "parameters"]
    caption = " ".join([title, comparison.verdict[0], basis(comparison)])
    tables = [groups_table(caption, comparison.models, columns), sizes_table(comparison)]
    lines = (line for table in tables if table.rows for line in _latex_table(table))
    return "\n".join([_LATEX_NEEDS, *lines, ""])


def _latex_table(table: TextTable) -> Iterator[str]:
    def line(cells: Iterable[str]) -> str:
        return f"    {' & '.join(map(_escape_latex, cells))} \\\\"

    alignment = "".join("l" if name in table.words else "r" for name in table.header)
    yield from (r"\begin{table}[htbp]", r"  \centering\small")
    yield rf"  \caption{{{_escape_latex(table.title)}}}"
    yield rf"  \sbox0{{\begin{{tabular}}{{{alignment}}}"
    yield from (r"    \toprule", line(table.header), r"    \midrule")
    yield from map(line, table.rows)
    yield from (r"    \bottomrule", r"  \end{tabular}}")
    # Shrunk only where it is too wide and graphicx is there to do it.
    yield r"  \ifdefined\resizebox\ifdim\wd0>\linewidth"
    yield r"    \sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    yield from (r"  \usebox0", r"\end{table}")


def _escape_latex(text: str) -> str:
    return re.sub(r"(?<![^\s(])-(?=\d)", "$-$", text.translate(_LATEX))


def csv_table(comparison: Comparison) -> str:
    """A row for each group, with scores as fractions. The mark makes Excel read it as UTF-8."""
    # Each row has its difference from the reference, or else from the leader.
    leading = {pair.b_name: pair.reversed() for pair in main_pairs(comparison)}
    gaps = {
        g.name: g.from_reference if comparison.reference else leading.get(g.name)
        for g in comparison.models
    }
    rows = [_csv_row(comparison, g, "compared", gaps[g.name]) for g in comparison.models]
    for size in comparison.sizes:
        own = {size.pair.a_name: size.pair} if size.pair else {}
        rows += [_csv_row(comparison, g, "by size", own.get(g.name)) for g in size.models]
    for version in comparison.earlier:
        role = (
            "another split" if version.number == comparison.version else f"version {version.number}"
        )
        gaps = {pair.b_name: pair.reversed() for pair in version.changes}
        rows += [_csv_row(comparison, g, role, gaps.get(g.name)) for g in version.models]
    rows += [_csv_row(comparison, g, "apart", None) for g in comparison.apart]
    file = io.StringIO()
    writer = csv.DictWriter(file, list(rows[0]))
    writer.writeheader()
    for row in rows:
        texts = {k: as_spreadsheet_text(printable(v)) for k, v in row.items() if isinstance(v, str)}
        writer.writerow(row | texts)
    return f"\ufeff{file.getvalue()}"


def _csv_row(
    comparison: Comparison, group: Group, role: str, pair: Pair | None
) -> dict[str, object]:
    return {
        "model": group.model,
        "settings": described(group).removeprefix(group.model).strip(),
        "role": role,
        "metric": comparison.metric,
        "split": group.split,
        "seeds": len(group.seeds),
        **{name: getattr(group, name) for name in _CSV_FIELDS},
        "reference": pair and pair.b_name,
        "difference": pair and pair.difference,
        "difference_low": pair and pair.low,
        "difference_high": pair and pair.high,
        "verdict": pair and pair.verdict,
        "scores": " ".join(f"{score:.6f}" for score in group.scores),
        "hashes": " ".join(group.hashes),
        "reason": group.reason,
        "latency_ms": group.latency_ms,
        "model_mb": group.model_mb,
        "folds": len(set(group.folds) - {None}) or None,
        "time_trusted": group.time_trusted,
    }
