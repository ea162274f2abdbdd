"""The MLflow store: finding runs, writing them, and keeping it in order."""
