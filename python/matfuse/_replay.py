"""Skipping a function. A run that has changed nothing but arrays would do the same again, for as
long as all that it could read stays as it was."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from matfuse import _core
from matfuse._aliases import Aliases, aliases_of
from matfuse._arguments import Array
from matfuse._python.kinds import Sort, review_classes, sort_of
from matfuse._python.watch import Watch
from matfuse._run import outputs_in
from matfuse._trees import containers, kinds_of_nodes, leaves, map_leaves
from matfuse._values import windows
from matfuse._values.dialects import dialect_of, is_tracked, kind_of
from matfuse._values.expr import Expr
from matfuse._values.recording import Launch, Recording


class _Returned:
    """An array in the result: one that the call makes or is given, or a view of that."""

    def __init__(self, source: int, value: Any) -> None:
        self._source, self._window, self._strides = source, value._window, value._cell.strides

    def among(self, arrays: list[Array]) -> Array:
        array = arrays[self._source]
        if self._window is None:
            return array
        return windows.shown(array, self._strides, self._window, dialect_of(type(array)))


class Replay(NamedTuple):
    course: tuple[Any, ...]  # the arguments of `Call.replay`
    result: Any  # with a `_Returned` for each array
    is_one_result: bool
    is_all_results: bool
    aliases: Aliases | None
    objects: list[weakref.ref[Any]]  # among the arguments: it is dropped when one of them dies

    def course_into(self, out: Any) -> tuple[Any, ...]:
        route, guards, captured, results, library, device = self.course
        return route, guards, captured, outputs_in(out, len(results)), library, device

    def rebuild(self, results: tuple[Array, ...], call: _core.Call) -> Any:
        if self.is_all_results or self.result is None:
            return results if self.is_all_results else None
        arrays = [*results, *call.arrays()]
        made = {
            id(leaf): leaf.among(arrays) for leaf in leaves(self.result) if type(leaf) is _Returned
        }
        return map_leaves(lambda leaf: made.get(id(leaf), leaf), self.result)


class Witness:
    """Watches one run, to tell whether it can be replayed."""

    def __init__(self, function: Any, args: Any, kwargs: Any, is_operation: bool) -> None:
        review_classes()
        self._args, self._kwargs = args, kwargs
        self._given = leaves((args, kwargs))
        self._objects = [x for x in self._given if kind_of(type(x)) is object]
        self._made: Replay | None = None
        # A call's key has the form of its arguments, so only this run needs a watch on that.
        self._form = Watch()
        self._form.add_shallow(held := containers((args, kwargs)))
        self.watch = Watch()
        for kind in kinds_of_nodes((args, kwargs)):
            self.watch.add_class(kind)
        self._is_clear = is_operation or self.watch.add(function)
        reached = [*self._given, *(key for x in held if isinstance(x, dict) for key in x)]
        for leaf in {id(x): x for x in reached if sort_of(type(x)) is not Sort.ARRAY}.values():
            self._is_clear &= self.watch.add(leaf)

    def undo(self) -> None:
        self._form.restore()
        self.watch.restore()

    def replay(self, on_death: Callable[[Any], None]) -> Replay | None:
        if self._made is not None:
            try:
                self._made.objects.extend(weakref.ref(x, on_death) for x in self._objects)
            except TypeError:  # another object could take its identity
                return None
        return self._made

    def has_only_read(self, recording: Recording) -> bool:
        """Whether the run so far has changed nothing but arrays, and has all been seen."""
        is_seen = self._is_clear and recording.is_pure
        is_seen = is_seen and not self.watch.is_read_unseen
        return is_seen and self.watch.changes() == [] and self._form.changes() == []

    def note_end(self, recording: Recording, result: Any) -> None:
        watch = self.watch
        if not (recording.epoch == 1 and self.has_only_read(recording)):
            return
        if any(map(is_tracked, watch.lifted)):
            return
        # An argument that it also reaches in another way might not be the same one next time.
        call = _core.Call(kind_of, self._args, self._kwargs)
        given = {id(array) for array in call.arrays()}
        if not given.isdisjoint(watch.seen) or any(
            id(x) in watch.seen_twice for x in self._objects
        ):
            return
        if any(id(array) not in given and id(array) not in watch.seen for array in watch.lifted):
            return
        self._made = self._replay_of(recording, result, call, given)

    def _replay_of(
        self, recording: Recording, result: Any, call: _core.Call, given: set[int]
    ) -> Replay | None:
        launch = recording.launch or Launch(None, [], [], [], ())  # type: ignore[arg-type]
        used = {id(array): array for array in (*self.watch.lifted, *launch.arrays)}
        captured = tuple(array for array in used.values() if id(array) not in given)
        signature = call.add_captured(captured)
        numbers = {id(array): n for n, array in reversed(list(enumerate(call.arrays())))}
        inputs = [numbers[id(array)] for array in launch.arrays]

        values = [leaf for leaf in leaves(result) if sort_of(type(leaf)) is not Sort.CONSTANT]
        older = self._form.seen.keys() | self.watch.seen.keys()
        if (
            any(type(value) is not Expr or value._shift is not None for value in values)
            or any(id(container) in older for container in containers(result))
            or len(set(inputs)) < len(inputs)
        ):
            return None
        layouts = launch.planned.layouts if launch.planned else []
        has_out = any(value._cell.out is not None for value in values)
        if has_out and len(values) != len(layouts):
            return None
        places = tuple(
            layout if has_out else numbers.get(id(array), place if type(place) is tuple else layout)
            for array, place, layout in zip(launch.results, launch.places, layouts, strict=True)
        )
        sources = {key: len(places) + n for key, n in numbers.items()}
        sources |= {id(array): n for n, array in enumerate(launch.results)}
        if any(id(value._cell.array) not in sources for value in values):
            return None
        returned = {id(value): _Returned(sources[id(value._cell.array)], value) for value in values}
        is_in_order = [(sources[id(v._cell.array)], v._window) for v in values] == [
            (n, None) for n in range(len(places))
        ]

        program = launch.planned.program if launch.planned else None
        floats = list(launch.floats)
        route = _core.Route(
            program, inputs, floats, *self._floats(recording, floats, call), signature
        )
        guards = [*self.watch.guards, *recording.dialect.guards()]
        return Replay(
            (route, guards, captured, places, recording.dialect.library, recording.device),
            map_leaves(lambda leaf: returned.get(id(leaf), leaf), result),
            is_in_order and type(result) is Expr,
            is_in_order and type(result) is tuple and [*map(id, result)] == [*map(id, values)],
            aliases_of(self._args, self._kwargs, self.watch),
            [],
        )

    def _floats(
        self, recording: Recording, used: list[float], call: _core.Call
    ) -> tuple[list[int], list[float] | None]:
        """An operation only passes its floats on, but a user's function may look at them."""
        given = [id(x) for x in self._given if kind_of(type(x)) is float]
        is_passed_on = len(set(given)) == len(given) and set(given) <= set(map(id, used))
        if recording.floats_steer or not is_passed_on:
            return [-1] * len(used), call.floats()
        return [given.index(id(x)) if id(x) in given else -1 for x in used], None
