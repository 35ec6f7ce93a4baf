_target_: both_ways.both_ways
weight: 0.5
