# Which loss, for classes of very different sizes? Give model=lstm or model=bert for another model.
#   duibi sweep skewed data.train=FILE
reference: cross-entropy
settings: {model: tfidf_lr}
variants:
  cross-entropy:
  class weights: {loss.weights: [sqrt, balanced]}
  balanced sampling: {sampling: [sqrt, balanced]}
  label smoothing: {loss.smoothing: 0.1}
  focal: {loss: focal, loss.weights: [null, sqrt]}
  dice: {loss: dice}
