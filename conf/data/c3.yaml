# C3's dialogues (Sun, Yu, Yu and Cardie; for non-commercial research): 5,856 questions, and its
# 1,825 dev questions as the test.
defaults:
  - files
  - _self_
  - override /task@_global_.task: choose

read_as: choose
public:
  name: c3
  format: table
  location: nlpdata/c3/1f41682ebb684d63afe7c583c8f38e137fc8a826/data
  files:
    train:
      name: c3-d-train.json
      sha256: baf81f327dee84c6f451c9a4dd662e6193c67473b8791ffb72cce75cdb528f20
    test:
      name: c3-d-dev.json
      sha256: 8c7054930a40aeb288ad7c51c42fa93d54aef678ccab29c75d46a7432f4f6278
