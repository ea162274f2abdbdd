"""The MLflow store: finds runs, writes them, and keeps them in order."""
