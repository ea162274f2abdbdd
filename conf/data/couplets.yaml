# Couplets, the first line to the second: 49,958 and 42, from textgen. The source states no licence.
defaults:
  - files
  - _self_
  - override /task@_global_.task: generate

read_as: generate
public:
  name: couplets
  format: table
  location: shibing624/textgen/172fc00a922bfa45efc967ae4769695cc1634ccc/examples/data
  files:
    train:
      name: zh_couplet_train.tsv
      sha256: 24ef00454dd49cb9d24ca59f1c329d8abb7a80037ae87ddb0be5faf9f97ac65e
    test:
      name: zh_couplet_test.tsv
      sha256: 90f9c1b7f3147533152ae5025390ec5b70fa873770aa0758b258f3fd509d1450
