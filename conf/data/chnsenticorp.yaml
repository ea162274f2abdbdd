# ChnSentiCorp: hotel, laptop and book reviews, 9,600/1,200/1,200. Over a quarter of the test texts are also in train.
# The source states no licence.
defaults: [files, _self_]

public:
  name: chnsenticorp
  format: table
  text: text_a
  label: label
  location: dbiir/UER-py/5743050cc41f0f21986c9f938db5ac1726052629/datasets/chnsenticorp
  files:
    train:
      name: train.tsv
      sha256: 0b2653c23e5c79f539472e90cb10522f0ada4b80d3da95572d8b48fda47d5b33
    dev:
      name: dev.tsv
      sha256: d129e443eac08ce7643013dad496a8edf282be39cac1a4f2ad080818b296b331
    test:
      name: test.tsv
      sha256: 34f9d71eba6096cd8689e18913d28cf9a5f3c18a6c2804cd13304a321738c4bc
