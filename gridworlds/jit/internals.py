"""All that relies on numba's internals, but for `checks`. Only `compiler` may import it.

A new numba may move any of this. `compiler` then does without the part that fails, so each function
imports what it needs itself.
"""

import contextlib
import copy
import functools
import pickle
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from gridworlds.support.interrupts import before_forced_exit, ctrl_c_deferred
from gridworlds.support.progress import stage


def machine() -> object:
    """What machine code depends on, besides its source."""
    from numba.core.registry import cpu_target

    return numba.__version__, cpu_target.target_context.codegen().magic_tuple()


def cache_on_disk(dispatcher: Any) -> None:
    """numba's own cache fails the call when the disk is full, or a crash has cut a file short."""
    from numba.core.caching import FunctionCache

    saving = threading.Lock()

    class ForgivingCache(FunctionCache):  # type: ignore[misc]
        def load_overload(self, *key: Any) -> Any:
            with contextlib.suppress(Exception):  # a damaged pickle can raise anything
                return super().load_overload(*key)
            with contextlib.suppress(OSError):
                self.flush()
            return None

        def save_overload(self, *entry: Any) -> None:
            # The index is written before the code that it lists, so Ctrl-C waits for both.
            with (
                saving,
                before_forced_exit(saving.acquire),
                ctrl_c_deferred(),
                contextlib.suppress(OSError, EOFError, pickle.UnpicklingError),
            ):
                super().save_overload(*entry)

    with contextlib.suppress(RuntimeError):  # no folder is writeable: compile in each process
        dispatcher._cache = ForgivingCache(dispatcher.py_func)


def is_on_disk(dispatcher: Any) -> bool:
    with contextlib.suppress(Exception):  # it has no cache, or a damaged one
        return bool(dispatcher._cache._cache_file._load_index())
    return False


def defer_ctrl_c(dispatcher: Any) -> None:
    """LLVM calls back into Python, and a KeyboardInterrupt raised there is lost, with the code."""
    dispatcher.compile = ctrl_c_deferred(only_in="llvmlite")(dispatcher.compile)


def mark_compiling(dispatcher: Any) -> None:
    """numba comes here only when the disk has no code for it."""
    compiler = dispatcher._compiler
    compiler.compile = stage("Compiling, for the first time only")(compiler.compile)


def entry_point(dispatcher: Any, arguments: tuple[object, ...]) -> Callable[..., Any]:
    """The machine code for the types of these arguments. It checks no types when it is called."""
    code: Callable[..., Any] = dispatcher.compile(tuple(map(numba.typeof, arguments)))
    return code


def bind(
    dispatcher: Any, fixed: tuple[Any, ...], examples: tuple[object, ...]
) -> Callable[..., Any]:
    """As `entry_point`, with named tuples as its first arguments, which it is given by address."""
    from numba.core.registry import cpu_target

    hints()
    context, kinds = cpu_target.target_context, [*map(numba.typeof, fixed)]
    structs = [*map(_as_struct, fixed)]
    sizes = [context.get_abi_sizeof(context.get_value_type(kind)) for kind in kinds]
    if sizes != [struct.nbytes for struct in structs]:
        raise TypeError("it lays out its tuples or arrays in another way")
    code = dispatcher.compile((*map(Reference, kinds), *map(numba.typeof, examples)))
    call = functools.partial(code, *(struct.ctypes.data for struct in structs))
    vars(call)["kept_alive"] = fixed, structs
    return call


def _as_struct(value: Any) -> Any:
    """A number, an array or a tuple of them, laid out as compiled code holds it."""
    if isinstance(value, np.ndarray):
        no_owner, elements = (0, 0), (value.size, value.itemsize, value.ctypes.data)
        return np.array([*no_owner, *elements, *value.shape, *value.strides], np.intp)
    if isinstance(value, tuple):
        parts = tuple(map(_as_struct, value))
        return np.array(parts, np.dtype([("", it.dtype, it.shape) for it in parts], align=True))
    return np.array(value)


def without_reference_counts() -> dict[str, bool]:
    """The option for code that makes no arrays, and so need not count references to any."""
    from numba.core.options import DefaultOptions

    return {"_nrt": False} if hasattr(DefaultOptions, "_nrt") else {}


@functools.cache
def without_machine_code() -> dict[str, object]:
    """The option for a function that only compiled code calls.

    numba would optimise it, with all that it calls, and make machine code that never runs. It then
    does both again for each caller. With this, they are done once, for the kernel.
    """
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler

    class Part(JITCodeLibrary):  # type: ignore[misc]
        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

        @property
        def codegen(self) -> Any:
            codegen = copy.copy(self._codegen)
            codegen.set_env = lambda *_: None  # it would write into the machine code
            return codegen

    class PartCompiler(Compiler):  # type: ignore[misc]
        def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
            super().__init__(typing, target, Part(target.codegen(), "part"), *others)

    return {"pipeline_class": PartCompiler}


def widen_whole_numbers(dispatcher: Any) -> None:
    """numba would compile a function again for each constant, and each width, that it is given."""
    get_template = dispatcher.get_call_template

    def widened(kind: Any) -> Any:
        kind = numba.types.unliteral(kind)
        is_narrow = isinstance(kind, numba.types.Integer) and kind.bitwidth < 64
        return numba.types.int64 if is_narrow else kind

    dispatcher.get_call_template = lambda kinds, named: get_template(
        tuple(map(widened, kinds)), named
    )


class Reference(numba.types.Type):  # type: ignore[misc]
    """The address of a named tuple, which is read as the tuple is."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target.instance_class.__name__}")

    @property
    def key(self) -> Any:
        return self.target

    def member(self, name: str) -> tuple[int, Any]:
        """A field's index and type. A named tuple within it is also read by its address."""
        kind = self.target[index := self.target.fields.index(name)]
        return index, Reference(kind) if isinstance(kind, numba.types.BaseNamedTuple) else kind


def _teach_references() -> None:
    from numba.core import cgutils
    from numba.core.typing.templates import AttributeTemplate
    from numba.extending import (
        NativeValue,
        infer_getattr,
        lower_getattr_generic,
        models,
        register_model,
        unbox,
    )

    class Address(models.PrimitiveModel):  # type: ignore[misc]
        def __init__(self, manager: Any, kind: Reference) -> None:
            layout = manager.lookup(kind.target).get_value_type()
            super().__init__(manager, kind, layout.as_pointer())

    class Members(AttributeTemplate):  # type: ignore[misc]
        key = Reference

        def generic_resolve(self, reference: Reference, name: str) -> Any:
            return reference.member(name)[1] if name in reference.target.fields else None

    def read(context: Any, builder: Any, reference: Reference, address: Any, name: str) -> Any:
        index, kind = reference.member(name)
        address = cgutils.gep_inbounds(builder, address, 0, index)
        return address if isinstance(kind, Reference) else builder.load(address)

    def from_python(reference: Reference, number: Any, unboxing: Any) -> Any:
        address = unboxing.pyapi.long_as_voidptr(number)
        pointer = unboxing.context.get_value_type(reference)
        return NativeValue(unboxing.builder.bitcast(address, pointer))

    register_model(Reference)(Address)
    unbox(Reference)(from_python)
    infer_getattr(Members)
    lower_getattr_generic(Reference)(read)


@functools.cache
def hints() -> dict[str, object]:
    """What compiled code has for `borrowed`, `by_reference`, `prefetch` and `with_width`."""
    from llvmlite import ir
    from numba.core import cgutils
    from numba.extending import intrinsic

    def borrowed(typing_context: Any, held: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def disown(kind: Any, value: Any) -> Any:
                if isinstance(kind, numba.types.BaseTuple):
                    parts = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
                    return context.make_tuple(builder, kind, [disown(*part) for part in parts])
                if not isinstance(kind, numba.types.Array):
                    return value
                array = context.make_array(kind)(context, builder, value)
                array.meminfo = cgutils.get_null_value(array.meminfo.type)
                return array._getvalue()

            return disown(held, arguments[0])

        return held(held), generate

    def with_width(typing_context: Any, table: Any, width: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array = context.make_array(table)(context, builder, arguments[0])
            size = context.get_constant(numba.types.intp, table.dtype.bitwidth // 8)
            array.shape = builder.insert_value(array.shape, arguments[1], 1)
            array.strides = cgutils.pack_array(builder, [builder.mul(arguments[1], size), size])
            return array._getvalue()

        return table(table, numba.types.intp), generate

    def by_reference(typing_context: Any, held: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            # Even an address gets a copy, since LLVM can tell that nothing writes to that.
            value = builder.load(arguments[0]) if is_address else arguments[0]
            return cgutils.alloca_once_value(builder, value)

        is_address = isinstance(held, Reference)
        return (held if is_address else Reference(held))(held), generate

    def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            held = context.make_array(array)(context, builder, arguments[0])
            offset = builder.mul(arguments[1], builder.extract_value(held.strides, 0))
            address = cgutils.pointer_add(builder, held.data, offset, cgutils.voidptr_t)
            options = [cgutils.int32_t(it) for it in (0, 3, 1)]  # to read, soon, as data
            kind = ir.FunctionType(ir.VoidType(), [it.type for it in (address, *options)])
            fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(fetch, [address, *options])
            return context.get_dummy_value()

        return numba.types.none(array, numba.types.intp), generate

    _teach_references()
    return {it.__name__: intrinsic(it) for it in (borrowed, by_reference, prefetch, with_width)}
