"""From a module's images to code for another chip. `__init__.pyi` lists the public API.

Each name is imported on first use, so that `cubin-run` does not wait for the front ends or LLVM.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
