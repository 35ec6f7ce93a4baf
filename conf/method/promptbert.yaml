# @package _global_
# PromptBERT: read the embedding at a template's mask. The second view gets another template.
method:
  _target_: simcse_core.methods.promptbert.PromptBERT
  second_template: 'This sentence : "{text}" means [MASK].' # The template of the second view.
  denoise: true # In training, subtract the embedding of the template alone.
model:
  template: 'This sentence of "{text}" means [MASK].'
  pooler: mask
  head: train
