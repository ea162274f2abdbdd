# Scores and stores an exponential moving average of the weights.
ema:
  _target_: pytorch_lightning.callbacks.EMAWeightAveraging
  decay: 0.99
  use_buffers: false
