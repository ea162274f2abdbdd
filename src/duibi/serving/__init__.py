"""Predicts with a trained model, and exports it as a folder that stands alone."""
