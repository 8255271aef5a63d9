"""Settings that belong to a thread, not to a model."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .. import _core
from ..checks import Choice, Integer
from .errors import as_xgboost_errors

XGBOOST_VERSION = (3, 4, 1)
# The last two tune the memory of GPUs.
_DEFAULTS = {"verbosity": 1, "nthread": 0, "use_rmm": False, "use_cuda_async_pool": False}
_CHECKS = {"verbosity": Integer(0, 3), "nthread": Integer(-1)}
_current: ContextVar[dict[str, Any]] = ContextVar("config", default=_DEFAULTS)


def get_config() -> dict[str, Any]:
    return dict(_current.get())


def set_config(**new_config: Any) -> None:
    """`verbosity=0` silences warnings, and `nthread` is for boosters that have none."""
    config = get_config()
    with as_xgboost_errors:
        for name, value in new_config.items():
            Choice(_DEFAULTS)("a global setting", name)
            if value is not None:
                config[name] = _CHECKS[name](name, value) if name in _CHECKS else bool(value)
    _current.set(config)


@contextmanager
def config_context(**new_config: Any) -> Iterator[None]:
    before = _current.get()
    set_config(**new_config)
    try:
        yield
    finally:
        _current.set(before)


def build_info() -> dict[str, Any]:
    absent = ("CUDA", "NCCL", "DLOPEN_NCCL", "RMM", "FEDERATED", "OPENMP")
    flags = {f"USE_{name}": False for name in absent}
    return flags | {"DEBUG": False, "libxgboost": _core.__file__, "hedgerow": _core.__version__}


def threads(settings: dict[str, Any]) -> int | None:
    """A booster's `n_jobs`, as the native calls take it."""
    count: int = settings.get("n_jobs") or _current.get()["nthread"]
    return count if count > 0 else None


def warn(message: str, settings: dict[str, Any]) -> None:
    if settings.get("verbosity", _current.get()["verbosity"]):
        warnings.warn(message, stacklevel=2)
