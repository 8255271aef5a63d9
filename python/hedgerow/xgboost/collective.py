"""The answers of a process that works alone."""

from typing import Any

from .errors import unsupported


def get_rank() -> int:
    return 0


def get_world_size() -> int:
    return 1


def is_distributed() -> bool:
    return False


def communicator_print(msg: Any) -> None:
    print(str(msg).strip(), flush=True)


def init(*_: Any, **__: Any) -> None:
    unsupported("training across processes")


CommunicatorContext = Config = allreduce = broadcast = finalize = init
