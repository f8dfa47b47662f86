version: str

def describe(
    capsule: object, /
) -> tuple[int, tuple[int, int], tuple[int, int], tuple[int, ...], tuple[int, ...]]:
    """A DLPack capsule's address, type, device, shape, and strides, which may be ()."""

def run(
    placement: tuple[int, int, bool, int, int, bool, int],
    is_linear: bool,
    data: int,
    source: tuple[object, ...],
    options: tuple[object, ...],
    arrays: list[int],
    outputs: list[int],
    /,
) -> None:
    """One C call. Pointers are addresses, and module.c gives the order of the fields."""

def refuse(comm: int, message: str, /) -> None:
    """Takes part in a collective call, and makes it fail on the other ranks."""
