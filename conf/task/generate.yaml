# @package _global_
# A text for each text or pair: a title, a summary, a free-form answer.
metric: rouge_l
data:
  annotations: outputs
task:
  _target_: duibi.tasks.Generate
  decoding: beam       # or greedy, sample
  beams: 4
  length_penalty: 1.0  # higher favours longer texts
  no_repeat: null      # no run of so many tokens is written twice
  temperature: 1.0     # this and the next three are for sampling
  top_k: 50
  top_p: 0.95
  seed: 0
  max_output: auto     # tokens; auto covers the training targets
  template: null       # for model=baseline, of {lead}, {best}, {text} and {text_pair}
