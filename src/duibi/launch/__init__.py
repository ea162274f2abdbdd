"""Gets jobs done: reuses them, or trains them here, in worker processes or on a cluster."""
