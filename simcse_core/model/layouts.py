"""Where the encoders that are built like BERT keep their parts, for the padding-free pass of packed.py.

They all compute one layer: attention, a residual sum and a norm, and then a feed-forward block, a sum and a norm.
"""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple


class Layer(NamedTuple):
    """A layer's modules or, in a `Layout`, their names."""

    query: Any
    key: Any
    value: Any
    dropout_of_weights: Any
    attention_out: Any
    attention_dropout: Any  # None in a model that has none there
    attention_norm: Any
    widen: Any
    activation: Any
    narrow: Any
    dropout: Any
    norm: Any


@dataclass(frozen=True)
class Layout:
    layers: str
    names: Layer

    def layers_of(self, model: Any) -> list[Layer]:
        """Look the modules up for each pass, since an adapter such as LoRA replaces some."""
        getters = [attrgetter(name) if name else lambda _: None for name in self.names]
        return [Layer(*(get(layer) for get in getters)) for layer in attrgetter(self.layers)(model)]


_BERT = Layer(
    query="attention.self.query",
    key="attention.self.key",
    value="attention.self.value",
    dropout_of_weights="attention.self.dropout",
    attention_out="attention.output.dense",
    attention_dropout="attention.output.dropout",
    attention_norm="attention.output.LayerNorm",
    widen="intermediate.dense",
    activation="intermediate.intermediate_act_fn",
    narrow="output.dense",
    dropout="output.dropout",
    norm="output.LayerNorm",
)
_MPNET = _BERT._replace(
    query="attention.attn.q",
    key="attention.attn.k",
    value="attention.attn.v",
    dropout_of_weights="attention.attn.dropout",
    attention_out="attention.attn.o",
    attention_dropout="attention.dropout",
    attention_norm="attention.LayerNorm",
)
_DISTILBERT = Layer(
    query="attention.q_lin",
    key="attention.k_lin",
    value="attention.v_lin",
    dropout_of_weights="attention.dropout",
    attention_out="attention.out_lin",
    attention_dropout=None,
    attention_norm="sa_layer_norm",
    widen="ffn.lin1",
    activation="ffn.activation",
    narrow="ffn.lin2",
    dropout="ffn.dropout",
    norm="output_layer_norm",
)
LAYOUTS = {  # by the model's type
    **dict.fromkeys(["bert", "roberta", "xlm-roberta", "camembert"], Layout("encoder.layer", _BERT)),
    "mpnet": Layout("encoder.layer", _MPNET),
    "distilbert": Layout("transformer.layer", _DISTILBERT),
}
