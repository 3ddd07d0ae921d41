"""Lets a run on a gate that offers `upto` say what it used."""

from collections.abc import Mapping
from typing import Any

from .callback import Callback


def with_meter(callbacks: Mapping[str, Callback] | None) -> Mapping[str, Callback]:
    """Gives a task's `run` its `charge`, and lets the core ask what that was told."""
    if not callbacks or "run" not in callbacks:
        return callbacks or {}
    run = callbacks["run"]
    charged: object = None

    def charge(usage: object) -> None:
        nonlocal charged
        # JSON would make None and NaN look like no call at all.
        if isinstance(usage, float):
            charged = {"float": str(usage)}
        else:
            charged = False if usage is None else usage

    def prepare(context: Mapping[str, Any]) -> Any:
        if "maxAmount" in context:
            context = {**context, "charge": charge}
        return run.prepare(context) if run.prepare else context

    reported = Callback(lambda: charged, is_async=False, arity=0)
    return {**callbacks, "run": run.preparing(prepare), "charged": reported}
