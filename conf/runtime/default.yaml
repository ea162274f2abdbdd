# Outside the hash. What these resolve to is recorded with each run.
device: auto     # auto, cpu, cuda, cuda:1, mps
precision: auto  # auto, bf16, fp32; applies to the models that have a choice
threads: null    # by default one for each core
