# Entities of 8 types in résumés, 3,821/463/477 (Zhang and Yang 2018). The source states no licence.
defaults:
  - files
  - _self_
  - override /task@_global_.task: tag

read_as: tag
public:
  name: resume_ner
  format: table
  location: jiesutd/LatticeLSTM/24d17f4270f11d2f75046789d8b67eaa2b907dce/ResumeNER
  files:
    train:
      name: train.char.bmes
      sha256: 93b9bb0be5dd4730121587f9dc1378de3fbbe55cba1c575edec271f822c27be7
    dev:
      name: dev.char.bmes
      sha256: 1b0d67153e6e8543e9444936ed1b107bd843078c282533898085e1a9aa293952
    test:
      name: test.char.bmes
      sha256: c4a9f42622819a4b59f66e184d446ebfa89b2f1dbba06e11d70675e59fe7e79b
