from .api import CellsFailedError as CellsFailedError
from .api import InputError as InputError
from .api import Results as Results
from .api import load as load
from .api import train as train
