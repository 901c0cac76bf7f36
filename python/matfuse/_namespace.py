"""The registry's operations. Their stubs are written by scripts/describe_operations.py."""

from matfuse import _refined, _registry

_OPERATIONS = {
    name: operation
    for name, operation in _registry.namespace().items()
    if name not in _refined.NAMES
}
globals().update(_OPERATIONS)
__all__ = list(_OPERATIONS)
