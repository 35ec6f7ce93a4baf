# RankCSE with ListNet: also learn how a teacher ranks the batch.
_target_: simcse_core.methods.rankcse.RankCSE
teacher: null # a Hub model, a model's folder, or the folder of a run that kept its model
consistency_weight: 1.0 # beta
ranking_weight: 1.0 # gamma
student_temperature: 0.025
teacher_temperature: 0.0125
