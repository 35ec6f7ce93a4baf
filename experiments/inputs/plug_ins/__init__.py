"""A plug-in is an augmenter or a method that a `_target_` names. It may be ours, a library's or the user's.

`augmenters` and `methods` build one, from the code that `targets` finds. `user_code` loads a user's Python afresh each
time, `recording` notes what that code reads, and `manifests` tells later whether any of it has changed.
"""
