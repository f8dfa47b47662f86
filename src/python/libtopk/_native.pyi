from collections.abc import Mapping

version: str

def describe(
    capsule: object, /
) -> tuple[
    int, tuple[int, int, int], tuple[int, int], tuple[int, ...], tuple[int, ...], bool
]:
    """A DLPack capsule's address, type, device, shape and strides, which may be ().

    The last item says whether writing to that address changes the array.
    """

def pack(
    device: int,
    stream: int,
    waits: bool,
    is_linear: bool,
    source: Mapping[str, object],
    options: Mapping[str, object],
    outputs: Mapping[str, int],
    /,
) -> bytes:
    """Converts a call for `run`. fields.c lists the keys, and arrays are given as addresses."""

def run(call: bytes, comm: int = ..., /) -> None:
    """Makes the call, which is collective if there is a communicator's Fortran handle."""

def refuse(comm: int, message: bytes, /) -> None:
    """Takes part in a collective call, and makes it fail on the other ranks."""

def synchronize() -> None: ...
