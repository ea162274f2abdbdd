# Each key is a name of your choice, with a Lightning callback's _target_ and arguments under it.
