"""Getting jobs done: reused, or trained here, in worker processes or on a cluster."""
