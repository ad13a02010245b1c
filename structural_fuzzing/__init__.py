"""Which parts of a model matter, alone and together, and how sure that is."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi. Each module loads when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
