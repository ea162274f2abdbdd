# Outside the hash. Those that alter the arithmetic are recorded with each run.
devices: auto            # the GPUs that no one else is using, or Apple's; or cpu, mps, or indices: 0,1
runs_per_device: 1
processes: 1             # share each run among this many GPUs or CPU processes (DDP)
isolate: true            # false trains in the launching process, for a debugger
precision: auto          # or bf16, fp16, fp32; for the models that have a choice
compile: false           # true compiles BERT's layer, which pays in long runs on a GPU
threads: null            # for each process; by default the cores are shared out
checkpoint_seconds: 300
keep_weights: all        # or best: each model's winners only
