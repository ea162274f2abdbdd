_target_: duibi.losses.CrossEntropy
