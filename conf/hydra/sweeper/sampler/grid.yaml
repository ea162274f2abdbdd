_target_: optuna.samplers.GridSampler
seed: 0  # of the order
