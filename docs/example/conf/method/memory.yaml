_target_: memory.Memory
