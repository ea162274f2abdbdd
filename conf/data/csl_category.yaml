# CSL (Li et al. 2022, Apache-2.0): paper titles in 13 disciplines, 8,000/1,000/1,000.
defaults: [files, _self_]

public:
  name: csl_category
  format: table
  text: 1
  label: 2
  location: ydli-ai/CSL/0f1ac0626d584cd3c72f8be26d329eb4f967cfd0/benchmark/cls_ctg
  files:
    train:
      name: train.tsv
      sha256: a9680e3952b4f2d2bb70792ca94c391d956607bff48ffcc182cbe152d86b67f2
    dev:
      name: dev.tsv
      sha256: 7549de53ae2a29f1fe014b250ea53324b7dcaaca7b7ca5c10cb9f17fec769751
    test:
      name: test.tsv
      sha256: 337cace3a8854f993dca462c9ae34e785beaccd016e11c938016c79c91ca9c83
