"""Encoder, methods, trainer, metrics, data readers and baselines.

__init__.pyi lists the public names. Each loads on first use, so importing this package does not import torch.
"""

import lazy_loader

from simcse_core import shipped as shipped  # before any other module, since it notes which text of each will run

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
