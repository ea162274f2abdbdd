_target_: duibi.losses.Squared
