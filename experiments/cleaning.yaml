# Does cleaning help? With model=lstm or model=bert it asks the same of those.
#   duibi sweep cleaning data.train=FILE
settings:
  model: tfidf_lr
reference: uncleaned
variants:
  uncleaned: {}
  no markup: {clean: web}
  simplified: {clean.simplified: true}
  no emoji: {clean.emoji: remove}
  no stop words: {clean.stop_words: true}
