# ArcCSE: an angular margin on the positive pair. Its triplet loss is left out.
_target_: simcse_core.methods.arccse.arccse
margin: 10 # The margin, in degrees.
