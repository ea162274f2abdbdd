"""Says what is wrong with a launch's data before it trains, and stores that with its runs."""

import logging
from collections.abc import Sequence

from duibi.analysis import audit_dataset
from duibi.analysis.audit_text import findings
from duibi.runs.config.plan import Job
from duibi.runs.record import AUDIT
from duibi.runs.tracking.store import Store

log = logging.getLogger(__name__)


class Auditor:
    def __init__(self) -> None:
        self._audits: dict[str, str] = {}  # as JSON, by the digest of the training rows
        self._told: set[str] = set()

    def check(self, jobs: Sequence[Job]) -> None:
        """Of subsets of one training set, only the largest is spoken of."""
        several = len({job.dataset.name for job in jobs}) > 1
        for job in sorted(jobs, key=lambda job: -job.dataset.rows["train"]):
            if self._key(job) in self._audits:
                continue
            audit = audit_dataset(job.dataset).abridged()
            self._audits[self._key(job)] = audit.model_dump_json()
            for text, is_warning in findings(audit) if job.scored_on not in self._told else ():
                whose = f"{audit.name}: " * several
                log.log(logging.WARNING if is_warning else logging.INFO, "%s%s", whose, text)
            self._told.add(job.scored_on)

    def store(self, store: Store, job: Job, run_id: str) -> None:
        store.client.log_text(run_id, self._audits[self._key(job)], AUDIT)

    def _key(self, job: Job) -> str:
        return f"{job.dataset.digests['train']} {job.scored_on}"
