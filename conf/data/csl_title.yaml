# CSL (Li et al. 2022, Apache-2.0), abstract to title: its 1,000 dev rows to train on, 1,000 to test.
defaults:
  - files
  - _self_
  - override /task@_global_.task: generate

read_as: generate
public:
  name: csl_title
  format: table
  location: ydli-ai/CSL/0f1ac0626d584cd3c72f8be26d329eb4f967cfd0/benchmark/ts
  files:
    train:
      name: dev.tsv
      sha256: 63fc67552bdad69b392e89295c8055e2c1b8d5e8acf6fec614738056451ccb45
    test:
      name: test.tsv
      sha256: 51900a71a26193525e98fa4e65c0e78ea4ca0b84cd1f0da0de0690ffdb85791d
