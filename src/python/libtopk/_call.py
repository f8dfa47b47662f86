"""Runs an operator on arrays that have memory: makes its outputs, and calls the C library."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import _native
from ._collective import Call, Ranks
from ._operators import Arrays, Operator, Settings, is_collective
from ._plan import CPU, plan_of
from ._ranks import ranks_of, share

if TYPE_CHECKING:
    from ._arrays import Framework

ALL_CORES = 0


def run(
    framework: Framework,
    called: Operator,
    arrays: Arrays,
    settings: Settings,
    ranks: Ranks | None = None,
) -> Arrays:
    """The operator's first array comes first. No setting is None, and the call uses them up."""
    if is_collective(settings):
        return _run_on_ranks(framework, called, arrays, settings)
    # The settings also take the addresses, and become the call's fields.
    forms, owners, outputs = [], [], {}
    for name, array in arrays.items():
        settings[name], form, owner = framework.view(array, name)
        forms.append(form)
        owners.append(owner)
    device, layout, copies, made, permutations = plan_of(
        tuple(forms),
        settings.pop("axes", None),
        settings.get("k", 0),
        settings.pop("outputs"),
        "start" in settings or "global_shape" in settings,
        "first_column" in settings,
        ranks
        is None,  # Ranks must not reorder the rows, since their strides may differ.
    )

    like = arrays[called.arrays[0]]
    for name, order in copies:
        with framework.scope(like):
            array = framework.permute(arrays[name], order) if order else arrays[name]
            settings[name], _, owner = framework.view(framework.dense(array), name)
        owners.append(owner)
    for name, shape, dtype in made:
        outputs[name], settings[name] = framework.empty(like, device, shape, dtype)
    if device == CPU and "threads" not in settings:
        settings["threads"] = framework.threads() or (1 if ranks else ALL_CORES)

    stream = 0 if device == CPU else framework.stream(device)
    if ranks is None:
        waits = framework.waits
        _native.run(
            _native.pack(called.function, device, stream, waits, layout, settings)
        )
    else:
        ranks.run(Call(called, device, stream, layout | settings, arrays | outputs))
    for name, order in permutations:
        outputs[name] = framework.permute(outputs[name], order)
    return outputs


def _run_on_ranks(
    framework: Framework, called: Operator, arrays: Arrays, settings: Settings
) -> Arrays:
    ranks, given = ranks_of(settings), arrays | settings
    del settings["comm" if "comm" in settings else "group"]
    try:
        return run(framework, called, arrays, settings, ranks)
    except Exception as error:
        share(error, ranks, given)
        raise
