"""Whether JAX is recording the running code, to run it many times with no Python."""

import sys
import weakref
from typing import Any


class _Staging:
    @property
    def trace(self) -> weakref.ref[Any] | None:
        """That of `jit`, `scan` or their like. `grad` and `vmap` alone run Python each time."""
        core = sys.modules.get("jax._src.core")
        if core is None or core.trace_state_clean():
            return None
        probe = sys.modules["jax"].lax.iota("int8", 1)
        if not isinstance(probe, core.Tracer):
            return None
        return weakref.ref(getattr(probe._trace, "main", None) or probe._trace)  # `main` in old JAX


staging = _Staging()  # an object, so that a replay can have a guard on it
