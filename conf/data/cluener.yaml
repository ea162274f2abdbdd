# CLUENER: entities of 10 types in news, 10,748 and 1,343. Its official dev set is the test here.
# The source states no licence.
defaults:
  - files
  - _self_
  - override /task@_global_.task: tag

read_as: tag
public:
  name: cluener
  format: table
  location: hemingkx/CLUENER2020/4bfd0b5fdd1537558f0c32dd28339af1f337afc9/BERT-CRF/data/clue
  files:
    train:
      name: train.json
      sha256: b7e9f0802e86943c8af76f8375ae5ed00f15703484092e81579f241db4d0664a
    test:
      name: test.json
      sha256: 90036b59832e007c45d11eafe5ed80549f58a18a29aaa7fe8b1229622c69ec38
