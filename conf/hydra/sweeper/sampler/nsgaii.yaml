_target_: optuna.samplers.NSGAIISampler
seed: 0
population_size: 50
