# Which loss, where some labels are wrong? Give model=bert for BERT.
#   duibi sweep noisy data.train=FILE
reference: cross-entropy
settings: {model: lstm}
variants:
  cross-entropy:
  label smoothing: {loss.smoothing: 0.2}
  generalised: {loss: gce}
  symmetric: {loss: sce}
