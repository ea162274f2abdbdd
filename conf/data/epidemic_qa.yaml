# 1,262 questions on 593 different policy documents (DataFountain 2020). The source states no licence.
# The rest of its 5,000 questions are on documents that it lacks, and are skipped.
defaults:
  - files
  - _self_
  - override /task@_global_.task: qa

read_as: qa
public:
  name: epidemic_qa
  format: table
  location: wjunneng/2020-DataFountain-Outbreak-Assistant/5481a87f3ae588a293dc4bbbc88725d4e5778a43/data
  files:
    train:
      name: NCPPolicies_train_20200301.csv
      sha256: 96666593df27c8b6f67f090b195ccb9196bcc565efe1b8866c695caa96bb0261
      folder: input
  documents:
    - name: train.json
      sha256: 6ae0b1507a2183f5049f17e9ea3444d721db9122d3e88c5bbc5bbe385d22cc40
      folder: local
    - name: dev.json
      sha256: edfa8f9e103f6e28216dfc89e6e2e3c915887701b49270309e59263ae9accf9e
      folder: local
