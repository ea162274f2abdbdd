# 11,987 short takeaway reviews, from ChineseNlpCorpus. The source states no licence.
defaults: [files, _self_]

public:
  name: waimai
  format: table
  text: review
  label: label
  location: SophonPlus/ChineseNlpCorpus/a0b781d72158bde242c0626c9e354d2b328865ff/datasets/waimai_10k
  files:
    train:
      name: waimai_10k.csv
      sha256: b8b5c11c00b51578d35937fca56e03a126b45381f1ea4b22893237cb377a26fe
