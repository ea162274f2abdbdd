_target_: duibi.losses.Huber
delta: 1.0  # in SDs of the training values; a larger error counts linearly
