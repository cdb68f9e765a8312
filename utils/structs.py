"""Structs that Python and compiled code share, with dynamically dispatched methods.

Numba recompiles a function for each combination of types, and takes microseconds to unbox a tuple
of arrays. A struct is one pointer, and a method is a function pointer. So separately compiled
functions combine without recompilation, and a call from Python is cheap.

This module is kept instead of numba's `structref`, which costs 3.5 times as much for each call.
"""

import functools
import typing
from collections.abc import Callable
from typing import Any, ClassVar, cast

import numba
import numpy as np
from numba import types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.extending import NativeValue, intrinsic, models, register_model, unbox
from numpy.typing import NDArray

from rankgrowth.utils.jit import INTERPRETED, _widen_integers, compiled

type Int32s = NDArray[np.int32]
type Int64s = NDArray[np.int64]
type Method = Callable[..., Any]

_STRUCTS: dict[str, type[Struct]] = {}
_WORD = cgutils.intp_t
_SCALARS = {int: types.int64, float: types.float64, np.uint64: types.uint64}


class Struct:
    """Fields that compiled code reads and writes in place. A subclass declares them as annotations.

    A field is an `int`, `float` or `np.uint64`, a flat array, a `Method`, a struct or a tuple of
    structs. Compiled code may assign only numbers. A subclass is accepted as its base.
    """

    _fields: ClassVar[dict[str, tuple[int, Any]]] = {}

    def __init_subclass__(cls) -> None:
        _STRUCTS[_get_qualified_name(cls)] = cls
        hints = typing.get_type_hints(cls)  # inherited fields come first, and keep their offsets
        names = [name for name in hints if not name.startswith("_")]
        cls._fields = {name: (2 * i, _to_numba_type(hints[name])) for i, name in enumerate(names)}

    def __init__(self, **fields: Any) -> None:
        words = np.zeros(2 * len(self._fields), np.int64)
        vars(self).update(_words=words, _address=_get_array_address(words))
        for name, value in fields.items():
            setattr(self, name, value)

    if not typing.TYPE_CHECKING:  # so that mypy reports a misspelt field

        def __getattr__(self, name: str) -> Any:
            offset, field_type = self._fields.get(name, (0, None))
            if not isinstance(field_type, types.Number):
                raise AttributeError(name)
            value = self._words.view(field_type.name)[offset]
            return value if field_type == types.uint64 else value.item()

        def __setattr__(self, name: str, value: Any) -> None:
            self._set_field(name, value)

    def _set_field(self, name: str, value: Any) -> None:
        offset, field_type = self._fields[name]
        words = vars(self)["_words"]
        if isinstance(field_type, types.Number):
            words.view(field_type.name)[offset] = value
            return
        vars(self)[name] = value  # keeps a reference to the object
        if isinstance(field_type, _StructType):
            words[offset] = value._address
        elif not isinstance(field_type, types.Array):
            words[offset] = 0 if INTERPRETED else _get_method_address(value)
        else:
            if isinstance(field_type.dtype, _StructType):
                value = vars(self)[f"_{name}"] = np.array([s._address for s in value], np.int64)
            elif (
                value.dtype != field_type.dtype.name
                or value.ndim != 1
                or not value.flags.c_contiguous
            ):
                raise TypeError(f"{name} must be a flat, contiguous array of {field_type.dtype}")
            else:
                vars(self)[name] = _widen_integers(value) if INTERPRETED else value
            words[offset], words[offset + 1] = _get_array_address(value), len(value)

    def __reduce__(self) -> Any:
        raise TypeError(f"{type(self).__name__} contains pointers, so cannot be copied or pickled")


def method[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function of structs and integers, which allocates nothing, as a `Method`.

    Compiled code calls it through `call`, and Python through `get_entry_point`.
    """
    dispatcher: Any = compiled(function)
    if not INTERPRETED:
        dispatcher.targetoptions["_nrt"] = False
    return cast(Function, dispatcher)


def get_entry_point[Function: Callable[..., Any]](function: Function) -> Function:
    """Return a method's entry point for Python. It does not check the classes of the structs."""
    return function if INTERPRETED else cast(Function, _compile_method(function).entry_point)


@functools.cache
def _compile_method(dispatcher: Any) -> Any:
    hints = typing.get_type_hints(dispatcher.py_func)
    result = types.int64 if hints.pop("return") is int else types.none
    arguments = tuple(map(_to_numba_type, hints.values()))
    dispatcher.compile(result(*arguments))
    return dispatcher.overloads[arguments]


@functools.cache
def _get_method_address(dispatcher: Any) -> int:
    compilation = _compile_method(dispatcher)
    return int(compilation.library.get_pointer_to_function(compilation.fndesc.llvm_func_name))


def _get_array_address(array: NDArray[Any]) -> int:
    return int(array.ctypes.data)


class _StructType(types.Type):  # type: ignore[misc]
    """Stores only a name, since numba unpickles cached types even if their classes are removed."""

    @property
    def fields(self) -> dict[str, tuple[int, Any]]:
        return _STRUCTS[self.name]._fields


def _get_qualified_name(struct: type[Struct]) -> str:
    return f"{struct.__module__}.{struct.__qualname__}"


def _to_numba_type(hint: Any) -> Any:
    if isinstance(hint, typing.TypeAliasType):
        return _to_numba_type(hint.__value__)
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Callable:
        return types.voidptr
    if origin is tuple:
        return types.Array(_to_numba_type(arguments[0]), 1, "C")
    if origin is None:
        return _SCALARS.get(hint) or _StructType(_get_qualified_name(hint))
    element = (typing.get_args(arguments[-1]) or arguments)[0]
    return types.Array(numba.from_dtype(np.dtype(element)), 1, "C")


@register_model(_StructType)
class _StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _WORD)


@unbox(_StructType)  # type: ignore[untyped-decorator]
def _unbox_struct(_numba_type: Any, struct: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(struct, "_address")
    value = c.pyapi.long_as_longlong(address)
    c.pyapi.decref(address)
    return NativeValue(value, is_error=c.pyapi.c_api_error())


@templates.infer_getattr
class _FieldTemplate(templates.AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, numba_type: Any, name: str) -> Any:
        return numba_type.fields.get(name, (0, None))[1]


def _get_field_pointer(builder: Any, address: Any, offset: int, element: Any) -> Any:
    words = builder.inttoptr(address, _WORD.as_pointer())
    return builder.bitcast(builder.gep(words, [_WORD(offset)]), element.as_pointer())


@imputils.lower_getattr_generic(_StructType)  # type: ignore[untyped-decorator]
def _lower_getattr(context: Any, builder: Any, owner: Any, address: Any, name: str) -> Any:
    offset, numba_type = owner.fields[name]
    if not isinstance(numba_type, types.Array):
        return builder.load(
            _get_field_pointer(builder, address, offset, context.get_value_type(numba_type))
        )
    array, element = (
        context.make_array(numba_type)(context, builder),
        context.get_data_type(numba_type.dtype),
    )
    size = _WORD(context.get_abi_sizeof(element))
    context.populate_array(
        array,
        data=builder.load(_get_field_pointer(builder, address, offset, element.as_pointer())),
        shape=[builder.load(_get_field_pointer(builder, address, offset + 1, _WORD))],
        strides=[size],
        itemsize=size,
        meminfo=None,
    )
    return array._getvalue()


@imputils.lower_setattr_generic(_StructType)  # type: ignore[untyped-decorator]
def _lower_setattr(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    offset, numba_type = signature.args[0].fields[name]
    value = context.cast(builder, arguments[1], signature.args[1], numba_type)
    builder.store(value, _get_field_pointer(builder, arguments[0], offset, value.type))


def _define_call(_typing: Any, function: Any, *argument_types: Any) -> Any:
    parameter_types = [
        numba_type if isinstance(numba_type, _StructType) else types.int64
        for numba_type in argument_types
    ]

    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[1])
        values = [
            context.cast(builder, *each)
            for each in zip(values, argument_types, parameter_types, strict=True)
        ]
        convention = context.call_conv
        pointer = convention.get_function_type(types.int64, parameter_types).as_pointer()
        status, result = convention.call_function(
            builder, builder.bitcast(arguments[0], pointer), types.int64, parameter_types, values
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(function, types.StarArgTuple.from_types(argument_types)), generate_code


def _call_interpreted(function: Method, *arguments: Any) -> Any:
    return function(*arguments)


# call(struct.method, struct, ...), in compiled code.
call: Callable[..., int] = _call_interpreted if INTERPRETED else intrinsic(_define_call)


class Callback(Struct):
    """A Python function from integers to an integer. Compiled code calls it by `call_python`.

    The call takes the GIL. An exception passes through the compiled frames to their caller.
    """

    function_address: int

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function_address=id(function))
        vars(self)["function"] = function

    if typing.TYPE_CHECKING:
        function: Any


def _define_call_python(_typing: Any, callback: Any, *argument_types: Any) -> Any:
    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        api = context.get_python_api(builder)
        pairs = zip(cgutils.unpack_tuple(builder, arguments[1]), argument_types, strict=True)
        integers = [context.cast(builder, *pair, types.int64) for pair in pairs]
        gil_state = api.gil_ensure()
        objects = [api.long_from_longlong(integer) for integer in integers]
        function = builder.load(_get_field_pointer(builder, arguments[0], 0, api.pyobj))
        result = api.call_function_objargs(function, objects)
        for each in objects:
            api.decref(each)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            api.gil_release(gil_state)
            context.call_conv.return_exc(builder)
        value = api.long_as_longlong(result)
        api.decref(result)
        api.gil_release(gil_state)
        return value

    return types.int64(callback, types.StarArgTuple.from_types(argument_types)), generate_code


def _call_python_interpreted(callback: Callback, *arguments: Any) -> Any:
    return callback.function(*map(int, arguments))


call_python: Callable[..., int] = (
    _call_python_interpreted if INTERPRETED else intrinsic(_define_call_python)
)
