"""Makes one rank's mistake an error on all, which would otherwise wait for it for ever."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from . import _native

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class Ranks:
    """A communicator, during one call."""

    def __init__(self, comm: Any) -> None:
        mpi = sys.modules.get("mpi4py.MPI")
        if not mpi or not isinstance(comm, mpi.Comm):
            raise TypeError(
                f"comm is a {type(comm).__name__}, not a communicator of mpi4py"
            )
        self.handle: int = comm.py2f()
        self.has_joined = False

    def run(self, call: bytes) -> None:
        self.has_joined = True  # From here on, the library shares any error.
        _native.run(call, self.handle)


def fails_on_all_ranks(
    function: Callable[Arguments, Returned],
) -> Callable[Arguments, Returned]:
    """Passes `comm` on as Ranks. As a decorator, it also sees arguments that fit no parameter."""

    @functools.wraps(function)
    def wrapper(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        if keywords.get("comm") is None:
            return function(*arguments, **keywords)
        keywords["comm"] = ranks = Ranks(keywords["comm"])
        try:
            return function(*arguments, **keywords)
        except Exception as error:
            if not ranks.has_joined:
                _native.refuse(ranks.handle, str(error).encode(errors="replace"))
            raise

    return wrapper
