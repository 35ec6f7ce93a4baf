"""The path at which the first release's manual showed these names. Their code is in planning/ and config/."""

from experiments.config.keys import LATER_KEYS
from experiments.planning.identity import RESULT_VERSION, source_digest

__all__ = ["LATER_KEYS", "RESULT_VERSION", "source_digest"]
