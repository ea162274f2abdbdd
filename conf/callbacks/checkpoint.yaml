# Also keeps the best epoch as a Lightning checkpoint, in lightning_logs/HASH/checkpoints.
checkpoint:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: dev/${metric}
  mode: null  # by default max for a score, and min for an error or a loss
  save_top_k: 1
