# 2,500 documents of CLUECorpusSmall, as sampled in UER-py. The source states no licence.
defaults:
  - files
  - _self_
  - override /task@_global_.task: pretrain

read_as: raw
public:
  name: clue_corpus
  format: table
  location: dbiir/UER-py/5743050cc41f0f21986c9f938db5ac1726052629/corpora
  files:
    train:
      name: CLUECorpusSmall_bert_sampled.txt
      sha256: 56f27d2d785bfee541f7553750ec5049a46e3b06b1e0137020ede1883530fe22
