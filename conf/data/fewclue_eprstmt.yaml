# FewCLUE: product reviews, with 32 training rows. The source states no licence.
defaults: [files, _self_]

public:
  name: fewclue_eprstmt
  format: table
  text: sentence
  label: label
  location: CLUEbenchmark/FewCLUE/62a02c6f31cf32814cfe522f78ef088228840f8d/datasets/eprstmt
  files:
    train:
      name: train_0.json
      sha256: c5b94c978204b7355c17391c53435fa74c8e5985ab3f5a02c6b2074d0f37016c
    dev:
      name: dev_0.json
      sha256: e489c661ffb2d5d48448ad54b5098ad91639b6f2d3df320bfe2c4789202db8ab
    test:
      name: test_public.json
      sha256: ddea92e833023adeff35070bd56331878ae9fdc57fd99229c249c2aae06bbf41
