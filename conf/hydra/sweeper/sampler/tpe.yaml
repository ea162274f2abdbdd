_target_: optuna.samplers.TPESampler
seed: 0
n_startup_trials: 10  # drawn at random
n_ei_candidates: 24
multivariate: null    # Optuna's choice
