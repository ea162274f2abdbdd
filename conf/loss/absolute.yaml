_target_: duibi.losses.Absolute
