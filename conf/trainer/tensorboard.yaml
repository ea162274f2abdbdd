# Also writes the curves for TensorBoard, which needs the package tensorboard or tensorboardX.
defaults: [default, _self_]

logger:
  _target_: pytorch_lightning.loggers.TensorBoardLogger
  save_dir: .
