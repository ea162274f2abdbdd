# STS-B in Chinese, from text2vec: pairs rated 0 to 5, 5,231/1,458/1,361. The source states no licence.
defaults:
  - files
  - _self_
  - override /task@_global_.task: regress

read_as: regress
public:
  name: stsb
  format: table
  text: 0
  text_pair: 1
  label: 2
  location: shibing624/text2vec/8e90a0f171286ac9a47b5bf492612a3b38c2d3f5/examples/data/STS-B
  files:
    train:
      name: STS-B.train.data
      sha256: 456904474b184025fc620fa62d887bdcd6c0de28bc94888602fc8112b8d0719c
    dev:
      name: STS-B.valid.data
      sha256: 5d3297cb522b763970631790508c567a141be4d3b729669ae2a19743383340c6
    test:
      name: STS-B.test.data
      sha256: a22c0e4dba5d589b8f68feca2c11329031fdaee084c37c30ebea7feea12a3545
