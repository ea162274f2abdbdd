# CCF BDCI 2018: 10,654 posts about cars, each on some of ten topics, with a row for each topic.
# The source states no licence.
defaults: [files, _self_]

multi_label: true
group: content_id
public:
  name: car_topics
  format: table
  text: content
  label: subject
  location: OYE93/Chinese-NLP-Corpus/e9bb5b5f262466af5d45bcf7ee3380f2cb994907/Classification/BDCI_Car_2018
  files:
    train:
      name: train_2.csv
      sha256: 8e2df10bcde2b1f460f44da5ff9d3fd32a955f5788b747df4e28c7cbb6ee4038
