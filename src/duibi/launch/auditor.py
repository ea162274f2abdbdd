"""Says what is wrong with a launch's data before it trains, and stores that with its runs."""

import logging
from collections.abc import Sequence

from mlflow.entities import Run

from duibi.analysis import Audit, audit_dataset
from duibi.analysis.audit_text import findings
from duibi.digests import digest_data
from duibi.schema.job import Job
from duibi.schema.record import AUDIT
from duibi.store.store import Store

log = logging.getLogger(__name__)


class Auditor:
    def __init__(self) -> None:
        self._audits: dict[str, Audit] = {}  # by the digest of the rows
        self._told: set[str] = set()

    def check(self, jobs: Sequence[Job]) -> None:
        """Logs each dataset's findings.

        Of subsets of one training set, only the largest has them.
        """
        several = len({job.dataset.name for job in jobs}) > 1
        for job in sorted(jobs, key=lambda job: -job.dataset.rows["train"]):
            for text, is_warning in () if job.scored_on in self._told else findings(self._of(job)):
                whose = f"{job.dataset.name}: " if several else ""
                log.log(logging.WARNING if is_warning else logging.INFO, "%s%s", whose, text)
            self._told.add(job.scored_on)

    def store(self, store: Store, job: Job, run: Run) -> None:
        """Stores the audit with a run, also a reused one, whose launch may have been cut short."""
        if not (files := store.files(run)).has(AUDIT):
            files.add_text(AUDIT, self._of(job).model_dump_json())

    def _of(self, job: Job) -> Audit:
        if (key := digest_data(job.dataset.digests)) not in self._audits:
            self._audits[key] = audit_dataset(job.dataset).abridged()
        return self._audits[key]
