"""Learn a small target with the help of large sources."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi load on first use: scikit-learn, Numba and Dask take seconds to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
