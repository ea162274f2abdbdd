# OCNLI (Hu et al. 2020, CC BY-NC 2.0): sentence pairs, 3,000/3,000, and a test file without labels.
defaults: [files, _self_]

no_label: ["-"]  # its annotators reached no majority
public:
  name: ocnli
  format: table
  text: sentence1
  text_pair: sentence2
  label: label
  location: CLUEbenchmark/OCNLI/b53efdee17257a5c33993cf6fcf8ffff0497ea0e/data/ocnli
  files:
    train:
      name: train.3k.json
      sha256: b6911d293ad88b4c053c5f847b6643c79de72bdf42f9061c5f61f43f8a79dca6
    dev:
      name: dev.json
      sha256: 001ded235d73a18dac68a45a38cd5f9b3f9311fa4246df623e199422c073ddc5
    test:
      name: test.json
      sha256: 5fb387fd5188ea7de7c13dda0c56d44fba50d526a126a7926a5e5d131fde86bb
