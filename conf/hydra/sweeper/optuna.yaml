defaults:
  - sampler: tpe
  - _self_

_target_: optuna     # no plugin: duibi calls Optuna itself
n_trials: 20         # in this launch
n_jobs: 2            # trials that are chosen together, and may run side by side
direction: maximize  # of the dev score, or of minus an error
params: null         # ranges by setting, as on the command line
storage: null        # a database URL, such as sqlite:///optuna.db
study_name: null     # the stored study to go on with
