"""`pytest --cubinkit`, which runs the tests as if under `cubin-run`."""

import os
import sys
from typing import Any


def pytest_addoption(parser: Any) -> None:
    parser.addoption(
        "--cubinkit",
        action="store_true",
        help="run CUDA code on the CPU; the CUBINKIT_* variables of cubin-run apply",
    )


def pytest_load_initial_conftests(early_config: Any) -> None:
    """The library path is read when a process starts, so pytest has to start again."""
    if not early_config.known_args_namespace.cubinkit or "CUBINKIT_PYTHON" in os.environ:
        return
    from .run import main

    if capture := early_config.pluginmanager.getplugin("capturemanager"):
        capture.stop_global_capturing()
    main([sys.executable, *sys.orig_argv[1:]], prog_name="cubin-run")
