# ChnSentiCorp: 7,766 long hotel reviews, one of them empty. The source states no licence.
defaults: [files, _self_]

public:
  name: hotel
  format: table
  text: review
  label: label
  location: SophonPlus/ChineseNlpCorpus/a0b781d72158bde242c0626c9e354d2b328865ff/datasets/ChnSentiCorp_htl_all
  files:
    train:
      name: ChnSentiCorp_htl_all.csv
      sha256: 1d414b9c65caf3a836abdb4efded621968502ad3338e1a9d885ae131c86083f0
