"""From a run to a folder that stands alone, and from that to a server."""
