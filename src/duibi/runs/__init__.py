"""Holds only the module that exports name as their MLflow loader."""
