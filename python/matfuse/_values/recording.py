"""One run of a fused function: the graph that it has not computed yet, and that graph's inputs."""

import math
import operator
import weakref
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from matfuse import _core
from matfuse._arguments import IN_32_BITS, Array
from matfuse._dask.cells import defer
from matfuse._libraries import HOST, Tracked
from matfuse._tracing import Options, Stale, build, callers_line, literal
from matfuse._trees import leaves
from matfuse._values.cells import Cell, alive
from matfuse._values.dialects import NUMPY, Dialect, call_on, copied, is_tracked, untracked
from matfuse._values.programs import Planned, Programs

if TYPE_CHECKING:
    from matfuse._python.unrolling import Ledger
    from matfuse._python.watch import Watch
    from matfuse._values.tapes import Tapes
    from matfuse._values.trials import Trial

# In operations. A graph is computed at the first step of a loop after it has grown this long, or
# failing that at the first assignment after the second size: see operations.py.
PIECE = 4096
LONGEST_PIECE = 8192
_LONGEST_BODY = 32768

_Held = weakref.ref[Cell]

_NOTHING = np.empty(0)
_array_of, _node_of, _slot_of, _is_dirty, _is_shared = map(
    operator.attrgetter, ("array", "node", "slot", "is_dirty", "is_shared")
)


class Explained(BaseException):
    """Ends a run that is only being explained, where it would first compute."""

    def __init__(self, plan: _core.Plan) -> None:
        self.plan = plan


class Launch(NamedTuple):
    """What one computation was given."""

    planned: Planned
    arrays: list[Array]
    floats: list[float]
    places: list[Any]  # for each result, an array or the layout of a new one
    results: tuple[Array, ...]


@dataclass(eq=False, repr=False, slots=True)
class Recording:
    """`_core.new_recording` makes one with these defaults."""

    programs: Programs
    options: Options
    scope: int  # of the programs' inputs
    thread: int

    # The first array's, unless another is on a GPU.
    dialect: Dialect = NUMPY
    device: int = HOST
    has_home: bool = False
    is_usual: bool = True  # no result needs adjusting for a second device, JAX or Dask
    dask: Dialect | None = None  # once one of its arrays is met
    has_transposed_input: bool = False

    target: str | None = None  # set if the run is only being explained
    watch: "Watch | None" = None  # set if the run may be replayed
    launch: Launch | None = None  # the last, for that
    is_pure: bool = True
    floats_steer: bool = True
    has_unseen_code: bool = False  # which may change an array that it hands to an operation
    has_unseen_generator: bool = False  # which may yield an array, and change it later

    trials: list["Trial"] = field(default_factory=list)
    tapes: "Tapes | None" = None  # once a function has been differentiated
    clock: int = 1  # moves on at each trial, and for each variable of a derivative
    ledger: "Ledger | None" = None  # set while a loop runs
    is_tracing: bool = True  # unless that loop has been handed back to the arrays' library
    needs_tracing: bool = False  # it uses matfuse's operations, whose types differ outside one

    is_building: bool = False  # in an operation, which holds nodes
    has_waited: bool = False  # that operation has made a break, and started again
    misgivings: int = 0  # moves on in one that might go otherwise with the same nodes
    is_open: bool = True
    epoch: int = 0  # how many graphs have been computed
    literals: set[int] = field(default_factory=set)  # the ids of the numbers that the code spells
    lifted: dict[int, _Held] = field(default_factory=dict)  # by the identity of the real array
    roots: dict[int, Any] = field(default_factory=dict)  # from which stand-ins may have been stored
    exposed: dict[int, Any] = field(default_factory=dict)  # the objects that unseen code can reach
    computed: dict[int, _Held] = field(default_factory=dict)  # a new cell takes a dead one's place

    # Of the present graph.
    memo: dict[Any, Any] = None  # type: ignore[assignment]
    cells: list[_Held] = field(default_factory=list)  # those that have had a node in it
    pinned: list[Any] = field(default_factory=list)  # real arrays' stand-ins, which must outlast it
    weight: int = 0  # of the memory that it keeps alive, in operations
    arrays: list[Array] = field(default_factory=list)
    _known: dict[int, tuple[Array, bool]] = field(default_factory=dict)  # see `compute_aside`
    doubtful_slots: tuple[int, ...] = ()  # see layouts.py
    floats: list[float] = field(default_factory=list)
    _float_nodes: dict[int, _core.Node] = field(default_factory=dict)
    shared: dict[Cell, int] = field(default_factory=dict)  # that it reads or writes, numbered
    _memory: _core.Call | None = None  # their arrays, once one has been written

    def _start_graph(self) -> None:
        self.memo = self.programs.memo()
        self.cells, self.pinned, self.arrays, self.floats = [], [], [], []
        self._known, self._float_nodes, self.shared = {}, {}, {}
        self.weight, self.doubtful_slots, self._memory = 0, (), None

    def settle_home(self, dialect: Dialect, device: int) -> None:
        if self.has_home and (device == HOST or self.device != HOST):
            return
        if self.has_home:
            self.arrays = [copied(array, dialect, device) for array in self.arrays]
            for cell in alive([*self.cells, *self.computed.values()]):
                cell.is_on_host, cell.slot = True, -1
            self.is_pure = self.is_usual = False
        self.dialect, self.device, self.has_home = dialect, device, True
        self.is_usual &= not dialect.has_own_types

    def float_node(self, number: Any) -> _core.Node:
        """A run-time value, so that another compiles nothing, unless the code spells it out."""
        identity = id(number)
        node = self._float_nodes.get(identity)
        if node is None:
            if identity in self.literals:
                return literal(number)
            # As `-np.inf` is in effect. Then it is known not to fit in an integer.
            if not math.isfinite(number) and not any(x is number for x in leaves(self.roots[0])):
                return literal(float(number))
            node = build(_core.scalar, self.scope, len(self.floats))
            self._float_nodes[identity] = node
            self.floats.append(number)
        return node

    def load(self, cell: Cell) -> _core.Node:
        """The node of a cell that has none at present."""
        if cell.parameter:
            cell.node, cell.parameter = cell.parameter, None
            return cell.node
        if cell.is_shared:
            self.follow_overlapping_writes(cell)
        array, slot = cell.array, len(self.arrays)
        is_setting = cell.is_shared and not (self.epoch or cell.is_argument or cell.is_volatile)
        is_at_hand = self.device == HOST or cell.is_on_host
        if (cell.is_constant or is_setting) and is_at_hand and not is_tracked(array):
            self._known[slot] = array, cell.is_constant
        cell.slot = slot
        if cell.is_in_doubt:
            self.doubtful_slots += (slot,)
        if cell.is_volatile or cell.is_on_host:
            self.is_pure &= cell.is_constant
            array, cell.slot = copied(array, self.dialect, self.device), -1
        self.arrays.append(array)
        node: _core.Node = build(
            input_node, self.scope, slot, cell.spec, cell.is_weak, self.dialect
        )
        if not cell.is_volatile:
            cell.node = node
            self.cells.append(weakref.ref(cell))
        return node

    def store(self, cell: Cell, node: _core.Node) -> None:
        if self.trials:
            for trial in self.trials:
                trial.note_write(cell)
        if cell.is_shared and not cell.is_dirty:
            self._forget_overlapping_reads(cell)
        if cell.node is None:
            self.cells.append(weakref.ref(cell))
        if cell.is_constant:
            cell.array, cell.slot, cell.is_constant = None, -1, False
        cell.node, cell.is_dirty = node, True
        if cell.is_volatile:
            self.is_building = False
            self.catch_up("code that matfuse cannot follow may read an array that is written here")

    def overlapping(self, cell: Cell) -> list[Cell]:
        if self._memory is None:
            arrays = list(map(_array_of, self.shared))
            try:
                self._memory = call_on(*arrays)
            except Tracked:
                self._memory = call_on(*map(untracked, arrays))
        numbers = self._memory.overlapping(self.shared[cell])
        return [other for other, n in self.shared.items() if n in numbers] if numbers else []

    def follow_overlapping_writes(self, cell: Cell) -> None:
        if cell not in self.shared:
            self.shared[cell] = len(self.shared)
            if self._memory:
                self._memory.add_captured((untracked(cell.array),))
        if self._memory and any(other.is_dirty for other in self.overlapping(cell)):
            self.stop("an array is read after a write to another that shares its memory")
            self.shared[cell] = 0  # of the next graph

    def _forget_overlapping_reads(self, cell: Cell) -> None:
        self.follow_overlapping_writes(cell)
        for other in self.overlapping(cell):
            other.node = None
            self.is_pure = False

    def watches(self) -> list["Watch"]:
        return [trial.watch for trial in self.trials] + ([self.watch] if self.watch else [])

    def effect(self, cause: str) -> None:
        """What comes next would not happen again in a replay, or in a rolled loop."""
        for trial in self.trials:
            trial.note_effect(cause)
        self.is_pure = False

    def stop(self, cause: str, line: str = "") -> None:
        """A break: Python needs values, so all that is alive is computed."""
        if self.trials:
            self.trials[-1].give_up(cause)
        self.is_pure = False
        if self.target is not None:
            self._explain(f"break: {line or callers_line()}: {cause}")
        if self.options.whole:
            raise TypeError(
                f"fuse: whole=True, but at {line or callers_line()} {cause}. Write that with array "
                "operations such as `where`, or with `iterate` and `until`, or leave `whole` out."
            )
        if self.is_captured():
            raise TypeError(
                f"fuse: a graph is being captured, so no value can be read, but at "
                f"{line or callers_line()} {cause}. Write that with `where` or the like."
            )
        self.has_waited = True
        self.flush()

    def runs_on_gpu(self) -> bool:
        if self.target:
            return self.target != "cpu"
        device = self.options.device
        return device == "cuda" or (device == "auto" and self.device != HOST)

    def is_captured(self) -> bool:
        stream = None if self.device == HOST else self.dialect.library.stream(self.device)
        return stream is not None and _core.is_capturing(self.device, stream)

    def may_leave_to_library(self) -> bool:
        """Whether work that the graph could hold may go to the arrays' library instead."""
        return (
            self.dialect.module.__name__ in ("numpy", "cupy")
            and self.is_usual
            and self.options.device in ("auto", "cpu" if self.device == HOST else "cuda")
            and not (self.options.whole or self.tapes or self.is_captured())
        )

    def catch_up(self, cause: str) -> None:
        """Memory must be up to date, though Python needs no value and nothing is waited for."""
        self.effect(cause)
        if self.target is not None:
            self._explain(f"break: {callers_line()}: {cause}")
        self.flush()

    def pause(self, foreseen: int = 0) -> None:
        """Keeps the graph of an unrolled loop from growing without end."""
        if self.trials:
            if len(self.cells) > _LONGEST_BODY:
                self.trials[-1].note_effect("the body is too long")
            return
        if self.ledger:
            self.ledger.take_stock(foreseen)
        if len(self.cells) + self.weight <= PIECE:
            return
        self.is_pure = False
        if self.target is not None:
            self._explain(f"piece: {callers_line()}: the graph is long, so it runs in pieces")
        masks: dict[_core.Node, list[Cell]] = {}
        for cell in alive(self.cells):
            if cell.node and cell.node.dtype == "bool":
                masks.setdefault(cell.node, []).append(cell)
        self.flush()
        for cells in masks.values():
            self._keep_equal(sorted(cells, key=_is_shared))

    def _keep_equal(self, cells: list[Cell]) -> None:
        """Gives them one node again, which is how `a[m] = b[m]` knows its masks for the same."""
        *copies, model = cells
        for cell in copies:
            if not (cell.node or cell.is_shared):
                cell.node = model.node or self.load(model)
                self.cells.append(weakref.ref(cell))

    def _plan(self, dirty: list[Cell]) -> tuple[_core.Call, Planned]:
        inputs = call_on(*self.arrays)
        results = tuple(map(_node_of, dirty))
        updates = tuple(map(_slot_of, dirty)) if self.dialect.is_mutable else ()
        floats, device, options = len(self.floats), self.device, self.options
        return inputs, self.programs.find(results, updates, inputs, floats, device, options)

    def _explain(self, *notes: str) -> NoReturn:
        if self.dask:
            raise TypeError("explain: Dask arrays have a plan for each block. Pass one block.")
        self.arrays = list(map(untracked, self.arrays))
        _, planned = self._plan([cell for cell in alive(self.cells) if cell.is_dirty])
        raise Explained(planned.program.explain(self.target or "", notes))

    def flush(self, *, is_last: bool = False) -> None:
        if self.target is not None:
            self._explain()
        cells = alive(self.cells)
        resume = self.tapes.cut(cells) if self.tapes else None
        if dirty := list(filter(_is_dirty, cells)):
            if not is_last:  # the nodes that show it are about to go
                for cell in dirty:
                    cell.is_in_doubt = len(cell.shape) > 1 and cell.may_be_transposed()
            self.compute(dirty)
        for cell in cells:
            cell.node, cell.slot = None, -1
            self.computed[id(cell)] = weakref.ref(cell)
        if self.ledger:
            self.ledger.note_wait(len(self.cells))
        self.epoch += 1
        if not is_last:
            self._start_graph()
        if resume:
            resume()
        if is_last:  # no graph follows, but stand-ins that nothing else holds must die
            self.pinned.clear()
            self.shared.clear()
        elif self.is_building:
            raise Stale

    def compute(self, dirty: list[Cell]) -> None:
        if self.dask and not (dirty := defer(self, dirty)):
            return None
        if not self.is_usual and self.dialect.widest_bytes == 4:
            for cell in dirty:
                _narrow_if_weak(cell)
        try:
            inputs, planned = self._plan(dirty)
        except Tracked as tracked:
            framework = tracked.framework
        else:
            return self._launch(dirty, inputs, planned)
        from matfuse._frameworks import pieces  # late, since it is made of fused functions

        return pieces.compute(self, dirty, framework)

    def _launch(self, dirty: list[Cell], inputs: _core.Call, planned: Planned) -> None:
        if self.ledger:
            self.ledger.note_graph(dirty, planned.sketch)
        places = []
        for number, cell in enumerate(dirty):
            place: Any = planned.layouts[number]
            if cell.out is not None:
                place = cell.out
            elif planned.overwrites[number] >= 0 or (cell.is_shared and not cell.is_on_host):
                place = cell.array
            elif cell.dialect is NUMPY is not self.dialect and self.device == HOST:
                place, self.is_pure = NUMPY.library.empty(place, HOST), False
            elif not (self.is_usual or cell.is_on_host or cell.is_number):
                place = self.dialect.library.for_result(place, planned.types[number][1])
            places.append(place)
        library = self.dialect.library
        results = inputs.run(planned.program, self.floats, tuple(places), library, self.device)
        if self.watch:
            self.launch = Launch(planned, self.arrays, self.floats, places, results)

        for number, cell in enumerate(dirty):
            array, (cell.spec, cell.is_weak) = results[number], planned.types[number]
            cell.is_dirty = False
            if cell.is_on_host and cell.out is None:
                self.is_pure = False
                if cell.is_shared:
                    call_on(cell.array, array).copy()
                    continue
                array = copied(array, NUMPY, HOST)
            if array is not cell.array:
                cell.array, cell.strides = array, None

    def compute_aside(self, node: _core.Node) -> Array | None:
        """A small value that no argument has a part in, on the host. The graph is left as it is."""
        slots = _core.inputs_if_small(node, self.scope)
        if slots is None or not self._known.keys() >= set(slots):
            return None
        self.is_pure &= all(self._known[slot][1] for slot in slots)
        self.floats_steer = True
        arrays = [self._known[i][0] if i in slots else _NOTHING for i in range(len(self.arrays))]
        inputs = call_on(*arrays)
        options = Options(self.options.precision, self.options.reorder, "cpu")
        planned = self.programs.find((node,), (), inputs, len(self.floats), HOST, options)
        layouts = tuple(planned.layouts)
        return inputs.run(planned.program, self.floats, layouts, NUMPY.library, HOST)[0]


def _narrow_if_weak(cell: Cell) -> None:
    """An array that JAX makes of Python's numbers has 32 bits, unless it is told to allow 64."""
    node: Any = cell.node
    if node.weak and node.dtype in IN_32_BITS and not (cell.is_number or cell.is_on_host):
        cell.node = build(_core.weakened, node, IN_32_BITS[node.dtype])


def input_node(
    scope: int, slot: int, spec: tuple[tuple[int, ...], str], is_weak: bool, _: Dialect
) -> _core.Node:
    """Each dialect has nodes of its own, since what was made of them may differ."""
    node = _core.input(scope, slot, spec[1], spec[0])
    if not is_weak:
        return node
    # JAX traces a float in 32 bits, but only what is made of Python's 64 stays untyped.
    return _core.weakened(node, "float64" if spec == ((), "float32") else spec[1])
