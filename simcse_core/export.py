"""Two modules that make sentence-transformers refuse a saved model which it would embed wrongly.

A saved model's modules.json names them as `simcse_core.export.<class>`, so this file cannot move.
"""

from pathlib import Path
from typing import Any, NoReturn

NO_FLOW = "sentence-transformers has no module for a flow. Load this model with simcse_core.SimCSE"
NO_TEMPLATE = "sentence-transformers can only put a plain prefix before a text. Load this model with simcse_core.SimCSE"


class FlowNeedsSimCSE:
    """Stands in for a flow, which sentence-transformers would otherwise leave out."""

    @staticmethod
    def load(*_: Any, **__: Any) -> NoReturn:
        raise ValueError(NO_FLOW)


class TemplateNeedsSimCSE:
    """Stands in for a template that is more than a prefix."""

    @staticmethod
    def load(*_: Any, **__: Any) -> NoReturn:
        raise ValueError(NO_TEMPLATE)


def why_only_simcse_loads(folder: Path) -> str | None:
    """Say why sentence-transformers refuses the model saved in `folder`, or return None if it loads it."""
    for refusal, reason in ((TemplateNeedsSimCSE, NO_TEMPLATE), (FlowNeedsSimCSE, NO_FLOW)):
        if any(folder.glob(f"*_{refusal.__name__}")):
            return reason
    return None
