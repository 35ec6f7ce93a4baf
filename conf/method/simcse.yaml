# SimCSE's loss, on the views as they are. That is what each hook of the base class does.
_target_: simcse_core.Method
