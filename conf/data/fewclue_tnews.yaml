# FewCLUE: news titles in 15 classes, with 240 training rows. The source states no licence.
defaults: [files, _self_]

public:
  name: fewclue_tnews
  format: table
  text: sentence
  label: label
  location: CLUEbenchmark/FewCLUE/62a02c6f31cf32814cfe522f78ef088228840f8d/datasets/tnews
  files:
    train:
      name: train_0.json
      sha256: 77f0c7cff693962eb447c6e2c0da123af85f289c7fee00ef8056ec928e4c547e
    dev:
      name: dev_0.json
      sha256: 85537038538d84c330228c26089254c3b78dfe6ca44b58e051f22b54c708564b
    test:
      name: test_public.json
      sha256: 19909c69baee76687f0ffeb73b5eac642e77a32a8fe661325c6f9338ca9e4c99
