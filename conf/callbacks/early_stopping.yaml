# Ends a run once its dev score has stopped improving. The best epoch is stored either way.
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: dev/${metric}
  mode: null  # by default max for a score, and min for an error or a loss
  patience: 2
  min_delta: 0.0
