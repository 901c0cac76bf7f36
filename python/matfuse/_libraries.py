"""How to borrow, allocate and order the arrays of each array library.

None is imported here: a library is met only through the type of an array that a caller passes.
"""

import dataclasses
import functools
import math
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from matfuse import _core
from matfuse._arguments import Array, DTypeLike, dtype_name, integers

Capsule: TypeAlias = Any
Layout: TypeAlias = tuple[Any, ...]  # a shape and a dtype, and for JAX whether that is weak

HOST = -1  # in place of a GPU's number

# DLPack's numbers.
_DEFAULT_STREAM = 1
_PER_THREAD_STREAM = 2
_UNORDERED = -1
_HOST_DEVICES = (1, 3)  # ordinary and pinned memory


@dataclasses.dataclass(frozen=True)
class ArraySpec:
    """Stands in for an array in `explain`. Strides count elements; the default is row-major."""

    shape: Sequence[int]
    dtype: DTypeLike = "float32"
    strides: Sequence[int] | None = None


class Tracked(TypeError):
    """A framework follows what is done to an array, so it cannot simply be borrowed."""

    def __init__(self, framework: str) -> None:
        super().__init__(
            "an array requires gradients, or is being traced, so its elements cannot be used here. "
            "Pass `tensor.detach()`, or do this outside the transformation."
        )
        self.framework = framework  # its module in _frameworks


def is_fake(kind: type) -> bool:
    """Whether it is one of the tensors with no elements that `torch.compile` traces with."""
    return kind.__module__.startswith("torch._subclasses.")


class Library:
    """Any producer of DLPack. Results are NumPy arrays; on a GPU they need `out=`."""

    has_weak_types = False  # each array says in `weak_type` whether it stands for a Python number
    cupy_type: type | None = None  # the core views most such arrays without `read` and `write`

    def read(self, array: Array) -> Capsule:
        try:
            return array.__dlpack__(max_version=(1, 0))
        except TypeError:
            return array.__dlpack__()

    def write(self, array: Array) -> Capsule:
        raise TypeError(
            f"out: cannot write to a {type(array).__name__}. Pass a NumPy, CuPy or PyTorch array."
        )

    def empty(self, layout: Layout, device: int) -> Array:
        if device != HOST:
            raise TypeError(
                "results on a GPU can only be CuPy, PyTorch or JAX arrays. Convert the first "
                "argument with that library's `from_dlpack`."
            )
        if layout[1].names:
            raise TypeError(
                "a result is bfloat16, which NumPy lacks. Convert it with `astype`, or run "
                "`pip install ml_dtypes`."
            )
        return np.empty(*layout)

    def for_result(self, layout: Layout, is_weak: bool) -> Layout:
        """Raises if its users could not compute with such an array."""
        return layout

    def tracks(self, array: Array) -> bool:
        """Whether `read` would raise `Tracked`."""
        return False

    def untracked(self, array: Array) -> Array:
        """For a tracked array: the same memory, or failing that an `ArraySpec`."""
        return ArraySpec(tuple(map(int, array.shape)), array.dtype)

    def tracked_copy(self, array: Array, device: int) -> Array:
        """For a tracked array, which is its own copy if it cannot change."""
        return array

    def stream(self, device: int) -> int | None:
        """The stream that the caller's work is on, if the library has such a thing."""
        return None

    def hand_over(self, array: Array, stream: int) -> None:
        """Makes another library's stream wait for the work that produces `array`."""
        if array.__dlpack_device__()[0] not in _HOST_DEVICES:
            # Some libraries refuse a thread's default stream. It waits for the legacy one anyway.
            array.__dlpack__(stream=stream if stream > _PER_THREAD_STREAM else _DEFAULT_STREAM)


class _StandIns(Library):
    def read(self, array: ArraySpec) -> _core.Spec:
        shape = integers("ArraySpec: shape", array.shape)
        strides = None if array.strides is None else integers("ArraySpec: strides", array.strides)
        return _core.Spec(dtype_name(array.dtype), shape, strides, HOST)


class _Dask(Library):
    def read(self, array: Array) -> Capsule:
        raise Tracked("dask")

    def tracks(self, array: Array) -> bool:
        return True

    def tracked_copy(self, array: Array, device: int) -> Array:
        return array.copy()


def _splits_elements(array: Array) -> bool:
    """Whether a stride is not a whole number of elements, which CuPy's DLPack would round."""
    itemsize = array.itemsize
    return math.gcd(itemsize, *array.strides) != itemsize and any(
        stride % itemsize
        for stride, size in zip(array.strides, array.shape, strict=True)
        if size > 1
    )


def _unwritable_layout(array: Array) -> ValueError:
    return ValueError(
        f"out: cannot write {array.dtype.str} elements with strides of {array.strides} bytes. "
        "Pass an array in native byte order, whose strides are whole elements."
    )


class _NumPy(Library):
    def read(self, array: Array) -> Capsule:
        try:
            return array.__dlpack__(max_version=(1, 0))
        except BufferError:
            pass
        if array.dtype.name == "bfloat16":
            return _core.as_bfloat16(self.read(array.view(np.uint16)))
        # DLPack cannot describe swapped bytes, or strides that are not whole elements.
        return np.array(array, dtype=dtype_name(array.dtype)).__dlpack__()

    def write(self, array: Array) -> Capsule:
        if not array.flags.writeable:
            raise ValueError("out: the array is read-only. Pass one that can be written.")
        if array.dtype.kind == "V" and array.dtype.name == "bfloat16":
            return _core.as_bfloat16(self.write(array.view(np.uint16)))
        try:
            return array.__dlpack__()
        except BufferError:
            raise _unwritable_layout(array) from None


class _CuPy(Library):
    def __init__(self, cupy: Any) -> None:
        self._ndarray = self.cupy_type = cupy.ndarray
        self._device = cupy.cuda.Device
        self._current_device = cupy.cuda.runtime.getDevice
        self._current_stream = cupy.cuda.get_current_stream

    def read(self, array: Array) -> Capsule:
        if not array._c_contiguous and _splits_elements(array):
            shape, strides = (*array.shape, array.itemsize), (*array.strides, 1)
            array = (
                self._ndarray(shape, np.uint8, array.data, strides).copy().view(array.dtype)[..., 0]
            )
        return array.__dlpack__(stream=_UNORDERED)

    def write(self, array: Array) -> Capsule:
        if not array._c_contiguous and _splits_elements(array):
            raise _unwritable_layout(array)
        return array.__dlpack__(stream=_UNORDERED)

    def empty(self, layout: Layout, device: int) -> Array:
        if device == self._current_device():
            return self._ndarray(*layout)
        with self._device(device):
            return self._ndarray(*layout)

    def stream(self, device: int) -> int:
        pointer: int = self._current_stream(device).ptr
        return pointer


_HAS_MODE = "_is_in_torch_dispatch_mode"  # in any thread. It is quicker to read than the stacks.


class _PyTorch(Library):
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        # The private names here are several times quicker than the public ones that call them.
        self._c = torch._C
        self._is_tracing, self._count_modes = self._c._is_tracing, self._c._len_torch_dispatch_stack
        self._modes = vars(torch.utils._python_dispatch)
        self._empty = torch.empty
        self._to_dlpack = torch.utils.dlpack.to_dlpack
        self._forward = torch.autograd.forward_ad
        self._options = functools.cache(self._allocation_options)

    def _allocation_options(self, dtype: np.dtype[Any], device: int) -> dict[str, Any]:
        place = "cpu" if device == HOST else f"cuda:{device}"
        return {
            "dtype": getattr(self._torch, dtype_name(dtype)),
            "device": self._torch.device(place),
        }

    def read(self, array: Array) -> Capsule:
        forward = self._forward
        if forward._current_level >= 0 and forward.unpack_dual(array).tangent is not None:
            raise TypeError(
                "a tensor has a tangent for forward-mode gradients, which matfuse does not "
                "compute. Pass `tensor.detach()`."
            )
        if array.requires_grad and self._c._functorch.is_functorch_wrapped_tensor(array):
            raise TypeError("matfuse has no rules for `torch.func`. Use `torch.autograd`.")
        if self.tracks(array):
            raise Tracked("pytorch")
        try:
            # A negation or conjugation that PyTorch has put off is not in the memory.
            is_put_off = array.is_neg() or array.is_conj()
            return self._to_dlpack(array.resolve_conj().resolve_neg() if is_put_off else array)
        except (BufferError, RuntimeError) as error:
            raise TypeError(
                "a tensor has no dense elements to compute with. Pass an ordinary one, not sparse, "
                "quantized or meta, and call matfuse outside `torch.func`'s transforms."
            ) from error

    def tracks(self, array: Array) -> bool:
        if array.requires_grad and self._torch.is_grad_enabled():
            return True
        return type(array) is not self._torch.Tensor and is_fake(type(array))

    def untracked(self, array: Array) -> Array:
        return super().untracked(array) if is_fake(type(array)) else array.detach()

    def tracked_copy(self, array: Array, device: int) -> Array:
        place = array.device if device == HOST else f"cuda:{device}"
        return array.to(place, copy=True, memory_format=self._torch.contiguous_format)

    def _refuse_tracing(self, result: Array) -> None:
        """What follows PyTorch's operations would see a tensor be made, but not be filled."""
        if self._is_tracing():
            raise TypeError(
                "`torch.jit.trace` cannot record what matfuse computes. Call matfuse outside it."
            )
        has_mode = self._count_modes() or self._torch._ops._len_torch_dispatch_stack_pre_dispatch()
        if has_mode and not is_fake(type(result)):
            raise TypeError(
                "a `TorchDispatchMode`, such as that of `make_fx`, cannot see what matfuse "
                "computes. Call matfuse outside it, or use the plain function, `fn.__wrapped__`."
            )

    def write(self, array: Array) -> Capsule:
        if self._is_tracing() or self._modes.get(_HAS_MODE, True):
            self._refuse_tracing(array)
        if array.is_neg():
            raise ValueError("out: the tensor is a negated view. Pass `tensor.resolve_neg()`.")
        if array.is_conj():
            raise ValueError("out: the tensor is a conjugated view. Pass `tensor.resolve_conj()`.")
        capsule = self.read(array)
        if not array.is_inference():
            self._torch.autograd.graph.increment_version(array)
        return capsule

    def empty(self, layout: Layout, device: int) -> Array:
        # By position, the shape takes PyTorch over a microsecond longer to parse.
        array = self._empty(size=layout[0], **self._options(layout[1], device))
        if self._is_tracing() or self._modes.get(_HAS_MODE, True):
            self._refuse_tracing(array)
        return array

    def stream(self, device: int) -> int:
        pointer: int = self._c._cuda_getCurrentRawStream(device)
        return pointer

    def hand_over(self, array: Array, stream: int) -> None:
        if array.is_cuda:
            with self._torch.cuda.device(array.device):  # it exports from the current GPU only
                super().hand_over(array.detach(), stream)


class _Jax(Library):
    has_weak_types = True

    def __init__(self, jax: Any) -> None:
        self._jax = jax
        self._allocator = functools.lru_cache(maxsize=256)(self._compile_allocator)

    def _compile_allocator(self, layout: Layout, device: int) -> Any:
        # A jitted function's result is always a buffer of its own, which nothing has read yet.
        jax = self._jax
        if device == HOST:
            place = jax.local_devices(backend="cpu")[0]
        else:
            place = next(
                d for d in jax.local_devices(backend="gpu") if d.local_hardware_id == device
            )
        sharding = getattr(jax.sharding, "make_single_device_sharding", None)  # the newer name
        sharding = sharding or jax.sharding.SingleDeviceSharding
        shape, dtype, *is_weak = layout
        fill = (dtype.type().item(),) if any(is_weak) else (0, dtype)
        return jax.jit(lambda: jax.numpy.full(shape, *fill), out_shardings=sharding(place))

    def read(self, array: Array) -> Capsule:
        if self.tracks(array):
            raise Tracked("jax")
        try:
            if array.__dlpack_device__()[0] in _HOST_DEVICES:
                return array.block_until_ready().__dlpack__()
            return array.__dlpack__(stream=_DEFAULT_STREAM)
        except BufferError:
            if (count := len(array.sharding.device_set)) == 1:
                raise
        raise ValueError(
            f"a JAX array of shape {array.shape} is sharded over {count} devices, but a call uses "
            "one. Gather it with `jax.device_put(array, jax.devices()[0])`."
        )

    def tracks(self, array: Array) -> bool:
        return isinstance(array, self._jax.core.Tracer)

    def write(self, array: Array) -> Capsule:
        raise TypeError("out: JAX arrays cannot be changed. Use the result instead.")

    def _truncates(self, dtype: np.dtype[Any]) -> bool:
        is_wide = dtype.itemsize == (16 if dtype.kind == "c" else 8)
        return is_wide and not self._jax.config.jax_enable_x64

    def for_result(self, layout: Layout, is_weak: bool) -> Layout:
        if self._truncates(layout[1]):
            raise TypeError(
                f"a result is {layout[1]}, which JAX would truncate. Convert it with `astype`, "
                "or set `jax_enable_x64`."
            )
        zero = layout[1].type(0).item()
        return (*layout, is_weak and self._jax.numpy.result_type(zero) == layout[1])

    def empty(self, layout: Layout, device: int) -> Array:
        jax, config = self._jax, self._jax.config
        if self._truncates(layout[1]):  # for a NumPy array's elements, or a number of Python's
            with (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True):
                return self.empty(layout, device)
        allocate = self._allocator(layout, device)
        is_usual = not (config.jax_disable_jit or config.jax_debug_nans or config.jax_debug_infs)
        if is_usual and not self.tracks(array := allocate()):
            return array
        # Without jit, the zeros would be on the default device. And the checks would keep a host
        # copy of them, which JAX would show in place of the result. Inside jit, they are a tracer.
        with (
            jax.disable_jit(False),
            jax.debug_nans(False),
            jax.debug_infs(False),
            jax.core.eval_context(),
        ):
            return allocate()


_PLAIN = Library()
_STAND_INS = _StandIns()
_NUMPY = _NumPy()
_DASK = _Dask()
_cupy, _pytorch, _jax = map(functools.cache, (_CuPy, _PyTorch, _Jax))

OPERATORS = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift".split()
_ARITHMETIC = [f"__{form}{name}__" for name in OPERATORS for form in ("", "r", "i")] + [
    f"__{name}__"
    for name in "neg abs invert eq ne lt le gt ge array_ufunc array_function torch_dispatch".split()
]


def _refuse_other_arithmetic(kind: type, base: type, remedy: str) -> None:
    """Only the elements are borrowed, so what a subclass makes of them would be lost."""
    for parent in kind.__mro__[: kind.__mro__.index(base)]:
        if own := [name for name in _ARITHMETIC if name in vars(parent)]:
            raise TypeError(
                f"{kind.__name__} is not supported: it defines its own `{own[0]}`, so its "
                f"operators may mean something else. For a plain array's meanings, pass {remedy}."
            )


@functools.lru_cache(maxsize=1024)
def library_of(kind: type) -> Library | type[float] | None:
    """The library of an array type; `float` for a run-time scalar; otherwise None."""
    if issubclass(kind, (float, np.float32)):
        return float
    if issubclass(kind, ArraySpec):
        return _STAND_INS
    if (ma := sys.modules.get("numpy.ma")) and issubclass(kind, ma.MaskedArray):
        raise TypeError("masked arrays are not supported. Pass `array.filled(value)`.")
    if kind is getattr(sys.modules.get("jax._src.literals"), "TypedNdArray", None):
        return _NUMPY  # JAX's wrapper of a NumPy array, whose arithmetic only unwraps it
    if issubclass(kind, np.ndarray):
        _refuse_other_arithmetic(kind, np.ndarray, "`np.asarray(array)`")
        return _NUMPY
    if (cupy := sys.modules.get("cupy")) and issubclass(kind, cupy.ndarray):
        _refuse_other_arithmetic(kind, cupy.ndarray, "`array.view(type=cupy.ndarray)`")
        return _cupy(cupy)
    if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
        if not is_fake(kind):
            _refuse_other_arithmetic(kind, torch.Tensor, "a plain tensor of its values")
        return _pytorch(torch)
    if (jax := sys.modules.get("jax")) and issubclass(kind, (jax.Array, jax.core.Tracer)):
        return _jax(jax)
    if issubclass(kind, getattr(sys.modules.get("dask.array"), "Array", ())):
        return _DASK
    is_scalar = issubclass(kind, np.generic)  # which NumPy 2.6 exports too
    return _PLAIN if hasattr(kind, "__dlpack__") and not is_scalar else None
