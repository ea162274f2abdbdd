_target_: duibi.losses.CrossEntropy
weights: null    # balanced, sqrt, or a list such as [差评:3]
smoothing: null  # the share of the target that is spread evenly, such as 0.1
