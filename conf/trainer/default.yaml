# The options of Lightning's Trainer that a run leaves open. Each is Lightning's default when null.
val_check_interval: null       # scores dev within an epoch: after this share of it, or so many steps
check_val_every_n_epoch: null
min_epochs: null               # before which early stopping may not end the run
min_steps: null

# These only watch a run, so they are outside the hash.
logger: null                   # a second logger beside MLflow: a _target_, or a list of them
log_every_n_steps: null
profiler: null                 # simple, advanced, pytorch, or a _target_
detect_anomaly: null
