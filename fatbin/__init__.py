"""Reading CUDA binaries: what they hold, which GPUs run them, and where their bytes go.

`__init__.pyi` lists the public API. Each name is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
