"""Encoder, methods, trainer, metrics, data readers and baselines.

__init__.pyi lists the public names. Each loads on first use, so importing this package does not import torch.
"""

import lazy_loader

from simcse_core import shipped as shipped  # first, since it hashes the source files before they are imported

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
