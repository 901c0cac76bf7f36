"""Counter-based random numbers, which are made inside the kernels that use them.

    rng = mf.random.default_rng(0)

    @mf.fuse
    def walk(x, steps):
        for _ in range(steps):
            x = x + rng.normal(size=x.shape)
        return x

The functions of this module draw from a generator of its own, which `seed` starts again.
"""

import inspect
import os
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from matfuse._arguments import Array
from matfuse._operation import Operation
from matfuse._python.places import Place
from matfuse._refined import astype, reshape
from matfuse._registry import TRACED
from matfuse._staging import staging
from matfuse._tracing import current
from matfuse._values import lifting, operations
from matfuse._values.dialects import NUMPY, dialect_of
from matfuse._values.value import Value, as_expr

# The code that JAX was recording when a generator got its seed, which starts again at each run.
_seeded_in: weakref.WeakKeyDictionary["Generator", Any] = weakref.WeakKeyDictionary()


def _word(seed: Array) -> Array:
    """A seed as a new uint64 array of one element."""
    if isinstance(seed, Value) or dialect_of(type(seed)):
        return _word_from(seed)
    if seed is None:
        if current.recording is not None:
            current.recording.effect("it asks the system for a seed")
        seed = int.from_bytes(os.urandom(8))
    if not isinstance(seed, (int, np.integer)):
        raise TypeError(f"random: a seed is an int, or an array of one, but is {seed!r}.")
    if not 0 <= seed < 2**64:
        raise ValueError(f"random: a seed is from 0 to 2**64 - 1, but is {seed}.")
    word = np.array([seed], np.uint64)
    return word if current.recording is None else lifting.lift(word, is_constant=True)


@Operation
def _word_from(seed: Array, *, is_zero: bool = False) -> Array:
    seed = as_expr(seed)
    if seed.dtype.kind not in "iu" or set(seed.shape) - {1}:
        raise TypeError(f"random: a seed is an int, or an array of one, but is {seed!r}.")
    word = reshape(astype(seed, np.uint64), 1)
    return (word & 0 if is_zero else word)._copy()._buffer(NUMPY)  # which can be written to


class Generator:
    """A stream of numbers, with a method for each distribution.

    Its state is two arrays, the seed and a counter, and a draw adds its size to the counter. That
    is an update like any other, so it is part of a loop's step, a replay and a captured graph. The
    arrays are on the seed's device: give a CuPy or PyTorch seed to keep them on a GPU.
    """

    def __init__(self, seed: Array = None) -> None:
        is_array = isinstance(seed, Value) or dialect_of(type(seed))
        self._arrays = _word(seed), _word_from(seed, is_zero=True) if is_array else _word(0)
        self._note_seed(seed)

    def _note_seed(self, seed: Array) -> None:
        _seeded_in[self] = None if seed is None else staging.trace

    def _refuse_to_repeat(self) -> None:
        recording, trace = current.recording, staging.trace
        if trace is None:
            if recording.watch is not None:
                recording.watch.note(Place(staging, "trace"))
            return
        recording.is_pure = False
        if _seeded_in.get(self) != trace:
            raise TypeError(
                "random: JAX is tracing this for `jit`, `scan` or their like, and the generator "
                "got its seed outside that code, so every run would repeat its numbers. Pass a "
                "seed as an argument, and call `default_rng(seed)` inside."
            )

    def spawn(self, count: int) -> list["Generator"]:
        """Independent generators, as for threads or processes. Their seeds are drawn from this."""
        return [Generator(seed) for seed in self.bits(count)]

    def _state(self) -> tuple[Any, Any]:
        recording = current.recording
        if self is _default:  # the user's code has no name for it, by which a watch would find it
            for watch in recording.watches():
                watch.add(self)
        # Unlike a user's arrays, these change only by draws, even near code that is not followed.
        seed, counter = (
            x._own() if isinstance(x, Value) else lifting.lift(x) for x in self._arrays
        )
        if counter._cell.is_on_host and counter._cell.is_shared and recording.is_captured():
            raise TypeError(
                "random: a graph is being captured, but the generator is on the host, so replays "
                "would repeat its numbers. Seed it with an array on the GPU."
            )
        return seed, counter

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., Array]: ...


def default_rng(seed: Array = None) -> Generator:
    """A new generator. With no seed, the system gives one."""
    return Generator(seed)


def seed(seed: Array = None) -> None:
    """Starts the module's own generator again."""
    _restart(_word(seed))
    _default._note_seed(seed)


@Operation
def _restart(word: Array) -> Array:
    own_seed, counter = _default._state()
    operations.write(own_seed, word)
    operations.write(counter, 0)
    return word


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    @Operation
    def draw(generator: Generator, /, *args: Any, **kwargs: Any) -> Array:
        generator._refuse_to_repeat()
        seed, counter = generator._state()
        values = function(*args, **kwargs, seed=seed, counter=counter)
        operations.write(counter, operations.elementwise("add", counter, int(values.size)))
        return values

    def method(self: Generator, /, *args: Any, **kwargs: Any) -> Array:
        if current.recording is not None:
            current.recording.needs_tracing = True
        return draw(self, *args, **kwargs)

    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    *parameters, _seed, _counter = inspect.signature(function).parameters.values()
    method.__signature__ = inspect.Signature([own, *parameters])  # type: ignore[attr-defined]
    method.__name__, method.__doc__ = function.__name__, function.__doc__
    method.__qualname__ = f"Generator.{method.__name__}"
    return method


_default = Generator()

__all__ = ["Generator", "default_rng", "seed"]

for _function in (function for name, function in TRACED.items() if name.startswith("random.")):
    setattr(Generator, _function.__name__, _method(_function))
    globals()[_function.__name__] = getattr(_default, _function.__name__)
    __all__.append(_function.__name__)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Array]: ...
