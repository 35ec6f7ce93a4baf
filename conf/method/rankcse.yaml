# RankCSE with ListNet: also learn how a teacher ranks the batch.
_target_: simcse_core.methods.rankcse.RankCSE
teacher: null # The teacher: a Hub model, a model's folder, or the folder of a run that saved its model.
consistency_weight: 1.0 # The weight of the term that makes both views rank the batch alike (beta).
ranking_weight: 1.0 # The weight of the term that follows the teacher's ranking (gamma).
student_temperature: 0.025 # The temperature of the model's similarities in the ranking term.
teacher_temperature: 0.0125 # The temperature of the teacher's similarities.
