# CMRC 2018 (Cui et al. 2019, CC BY-SA 4.0): its 1,002 trial questions to train on, and its 3,219
# dev questions as the test.
defaults:
  - files
  - _self_
  - override /task@_global_.task: qa

read_as: qa
public:
  name: cmrc2018
  format: table
  location: ymcui/cmrc2018/c0eb1b6ba219847457e6af3180da722bbeb656af/squad-style-data
  files:
    train:
      name: cmrc2018_trial.json
      sha256: f3fae95b57da8e03afb2b57467dd221417060ef4d82db13bf22fc88589f3a6f3
    test:
      name: cmrc2018_dev.json
      sha256: e9ff74231f05c230c6fa88b84441ee334d97234cbb610991cd94b82db00c7f1f
