import enum
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

_Ints: TypeAlias = Sequence[int]
_Nodes: TypeAlias = Sequence[Node]
_Tuple: TypeAlias = tuple[Any, ...]

def version() -> str: ...
def add_library_root(folder: str, /) -> None: ...
def alive(references: list[Any], /) -> list[Any]: ...
def release_memory() -> None: ...
def gpu_count() -> int: ...
def system_report() -> str: ...
def compile_report(source: str, target: str) -> str: ...

class Step:
    kind: str
    detail: str
    flops: float
    bytes: float
    repeats: int
    sources: list[str]

class Plan:
    target: str
    steps: list[Step]
    notes: list[str]
    flops: float
    workspace_bytes: int

class Precision(enum.Enum):
    auto = 0
    plain = 1

class Placement(enum.Enum):
    auto = 0
    cpu = 1
    cuda = 2

class Boundary(enum.Enum):
    pad = 0
    edge = 1
    wrap = 2
    keep = 3
    clear = 4

class Spec:
    dtype: str
    shape: list[int]
    strides: list[int]
    device: int
    def __init__(self, dtype: str, shape: _Ints, strides: _Ints | None, device: int, /) -> None: ...

class Program:
    results: list[Spec]
    overwrites: list[int]
    def explain(self, target: str, notes: Sequence[str], /) -> Plan: ...

class Sketch:
    def __init__(self, results: _Nodes, trace: int, /) -> None: ...
    def plan(
        self,
        inputs: Sequence[Spec],
        scalars: int,
        home: int,
        precision: Precision,
        reorder: bool,
        device: Placement,
        updates: _Ints,
        /,
    ) -> Program: ...

_Value: TypeAlias = tuple[int, Node]

class Pass:
    length: int
    given: list[tuple[_Value, int]]
    made: list[tuple[_Value, int]]
    totals: list[_Value]
    join: bytes
    finish: bytes
    def block(self, rows: int, /) -> bytes: ...

class Move:
    value: _Value
    source: _Value
    slice: tuple[int, int, int, int] | None

def plan_stages(
    results: _Nodes, trace: int, inputs: Sequence[tuple[int, int, int]], floats: int, /
) -> tuple[list[tuple[_Value, int]], list[Pass | Move], list[_Value]]: ...
def read_graph(graph: bytes, trace: int, /) -> list[Node]: ...

class Route:
    def __init__(
        self,
        program: Program | None,
        inputs: _Ints,
        scalars: Sequence[float],
        sources: _Ints,
        floats: Sequence[float] | None,
        captured: bytes,
        /,
    ) -> None: ...

class Binding:
    def __get__(self, instance: object, owner: type | None = None) -> Any: ...

class Call:
    def __init__(
        self, kind_of: Callable[[type], object], args: _Tuple, kwargs: dict[str, Any], /
    ) -> None: ...
    def key(self) -> Hashable: ...
    def add_captured(self, arrays: _Tuple, /) -> bytes: ...
    def arrays(self) -> list[Any]: ...
    def floats(self) -> list[float]: ...
    def specs(self) -> list[Spec]: ...
    def overlapping(self, array: int, /) -> list[int]: ...
    def run(
        self, program: Program, floats: Sequence[float], results: _Tuple, library: Any, home: int, /
    ) -> _Tuple: ...
    def replay(
        self,
        route: Route,
        guards: list[Any],
        captured: _Tuple,
        results: _Tuple,
        library: Any,
        home: int,
        /,
    ) -> _Tuple | None: ...
    def copy(self) -> None: ...

_Function: TypeAlias = Callable[..., Any]

def set_model(
    expr: Any,
    cell: Any,
    recording: Any,
    input: _Function,
    scalar: _Function,
    kind_of: _Function,
    most_cells: int,
    /,
) -> None: ...
def repeating(roles: str, otherwise: _Function, /) -> _Function: ...
def passing(tables: _Tuple, otherwise: _Function, /) -> _Function: ...
def reading(tables: _Tuple, otherwise: _Function, /) -> _Function: ...
def new_recording(programs: Any, options: Any, /) -> Any: ...
def lifting_each(dialects: dict[type, Any], otherwise: _Function, /) -> _Function: ...
def finish(recording: Any, result: Any, /) -> Any: ...

current: Any

def new_expr(recording: Any, /) -> Any: ...
def looking_up(tables: _Tuple, otherwise: _Function, /) -> _Function: ...
def as_method(function: _Function, /) -> _Function: ...
def all_hold(guards: list[Any], /) -> bool: ...
def outline_of(kind: type, /) -> int: ...
def is_capturing(device: int, stream: int, /) -> bool: ...

class Node:
    dtype: str
    shape: tuple[int, ...]
    weak: bool
    innermost: int
    def index(self, subscripts: _Tuple, /) -> Node: ...

def new_scope() -> int: ...
def input(trace: int, slot: int, dtype: str, shape: _Ints, /) -> Node: ...
def scalar(trace: int, slot: int, /) -> Node: ...
def parameter(scope: int, slot: int, dtype: str, weak: bool, shape: _Ints, /) -> Node: ...
def weakened(x: Node, dtype: str, /) -> Node: ...
def inputs_if_small(x: Node, trace: int, /) -> list[int] | None: ...
def bounds(x: Node, /) -> tuple[float, float]: ...
def lend_pocketfft(*ufuncs: Any) -> None: ...
def has_lapack() -> bool: ...
def work_in(results: _Nodes, bonus: float, /) -> float: ...
def extract(x: Node, offset: int, shape: _Ints, strides: _Ints, shift: Node | None, /) -> Node: ...
def assign(
    x: Node,
    offset: int,
    shape: _Ints,
    strides: _Ints,
    shift: Node | None,
    repeats: bool,
    values: Node,
    /,
) -> Node: ...
def in_range(indices: Node, axis: int, size: int, /) -> Node: ...
def may_be_transposed(x: Node, /) -> bool: ...
def checked_divisor(value: Node, holds: Node, message: str, /) -> Node: ...
def checked(value: Node, holds: Node, message: str, /) -> Node: ...
def close_loop(
    scope: int,
    count: int,
    states: Sequence[tuple[Node, ...]],
    slices: Sequence[tuple[Node, Node]],
    /,
) -> list[Node]: ...

_Cotangent = tuple[Node, Node | None] | None

def variable(x: Node, number: int, /) -> Node: ...
def stop_gradient(x: Node, /) -> Node: ...
def require_loss(loss: Node, /) -> None: ...
def pull_back(
    results: Sequence[Node], seeds: Sequence[_Cotangent], variables: Sequence[Node], /
) -> list[_Cotangent]: ...
def are_active(values: Sequence[Node], variables: Sequence[Node], /) -> list[bool]: ...
def inputs_of(values: Sequence[Node], /) -> dict[int, Node]: ...
def rebind(
    values: Sequence[Node], scope: int, arrays: Sequence[Node], floats: Sequence[Node], /
) -> list[Node]: ...
def are_made_from(values: Sequence[Node], sources: Sequence[Node], /) -> list[bool]: ...
def replaced(
    values: Sequence[Node], scope: int, pairs: Sequence[tuple[Node, Node]], /
) -> list[Node]: ...
def xla_enlist(
    sketch: Sketch,
    inputs: Sequence[Spec],
    precision: Precision,
    reorder: bool,
    device: Placement,
    /,
) -> int: ...
def xla_forget_programs() -> None: ...
def xla_handler(on_gpu: bool, /) -> object: ...

class Neighbours:
    def at(self, offsets: _Ints, /) -> Node: ...

def as_bfloat16(capsule: Any, /) -> Any: ...
def bool_literal(number: bool, /) -> Node: ...
def signed_literal(number: int, /) -> Node: ...
def unsigned_literal(number: int, /) -> Node: ...
def float_literal(number: float, /) -> Node: ...
def unary(name: str, x: Node, /) -> Node: ...
def binary(name: str, x: Node, y: Node, /) -> Node: ...
def scan(
    op: Callable[[list[Node], list[Node]], _Nodes],
    x: _Nodes,
    identity: _Nodes,
    axis: int,
    exclusive: bool,
    /,
) -> _Nodes: ...
def stencil(
    rule: Callable[[list[Neighbours]], Node], grids: _Nodes, boundary: Boundary, /
) -> Node: ...
def sweep(rule: Callable[[list[Node]], Node], x: Node, others: _Nodes, axis: int, /) -> Node: ...
def iterate(
    n: int,
    body: Callable[[list[Node], list[Node]], _Nodes],
    state: _Nodes,
    over: _Nodes,
    until: Callable[[list[Node]], Node] | None,
    /,
) -> _Nodes: ...

class Lack(TypeError, ValueError): ...

Kind = enum.Enum(
    "Kind",
    "array literal tolerance arrays flag integer axis number integers axes nested dtype choice text number_or_text",  # noqa: E501
)
Style = enum.Enum("Style", "positional either rest keyword")
Form = enum.Enum("Form", "plain function elementwise view locked_view")

class Parameter:
    name: str
    fallback: str | None
    choices: list[str]
    takes_none: bool
    kind: Kind
    style: Style

class Row:
    name: str
    parameters: list[Parameter]
    spellings: list[str]
    doc: str
    form: Form
    def __call__(self, *arguments: Any) -> Any: ...

dtypes: tuple[str, ...]
rows: dict[str, Row]
families: dict[str, list[str]]
astype: Row
clip: Row
matmul: Row
reshape: Row
stack: Row
take: Row
where: Row
zeros: Row

def place_of(view: Node, strides: _Ints, /) -> tuple[int, list[int]]: ...
