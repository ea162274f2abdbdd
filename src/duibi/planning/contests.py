"""Which of a study's settings compete on dev."""

import logging
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from itertools import combinations

from duibi.errors import UserError
from duibi.schema.job import Job

log = logging.getLogger(__name__)

type Point = list[Job]  # one setting: the job that tunes, then one for each further seed or fold
type Contest = list[Point]  # the settings of one model or variant, on the same rows


def contests_of(names: list[str], points: list[Point], has_variants: bool) -> list[Contest]:
    """Groups the settings into contests, each of which has one winner on dev.

    Each model or variant is tuned on its own, and anew for each number of training rows.
    """
    groups: dict[str, set[str]] = defaultdict(set)
    for name, point in zip(names, points, strict=True):
        groups[name].add(point[0].group)
    if not groups:
        raise UserError("model= picks none of the study's variants.")
    scored_on = {
        n: {p[0].scored_on for m, p in zip(names, points, strict=True) if m == n} for n in groups
    }
    for first, second in combinations(groups, 2):
        if has_variants and not scored_on[first] & scored_on[second]:
            raise UserError(
                f"{first} and {second} would be scored on different dev or test rows, so they "
                "could not be compared. A variant may not change the files, columns or splits."
            )
        if groups[first] == groups[second]:
            log.warning("%s and %s are the same runs: no setting tells them apart", first, second)
    if (count := len(set().union(*scored_on.values()))) > 1:
        log.warning(
            "The study scores on %d sets of rows, and compares runs only on the rows they share. "
            "A list is an axis, so to join columns nest it: data.text: [[A, B]]",
            count,
        )
    contests: dict[Hashable, dict[str, Point]] = defaultdict(dict)
    for name, point in zip(names, points, strict=True):
        rows = tuple(n for n in groups if has_variants and point[0].group in groups[n])
        seeds = list({job.hash: replace(job, variants=rows) for job in point}.values())
        rivals = contests[name, point[0].start, point[0].scored_on, point[0].size]
        rivals.setdefault(seeds[0].hash, seeds)
    return [list(contest.values()) for contest in contests.values()]
