_target_: duibi.tasks.Classify
