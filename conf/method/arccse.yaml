# ArcCSE's margin, without its triplet loss.
_target_: simcse_core.methods.arccse.arccse
margin: 10 # degrees
