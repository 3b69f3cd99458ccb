"""Decorators that compile numba kernels. With ``NUMBA_DISABLE_JIT=1`` kernels run as Python."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
from numba.extending import overload

from cbc._support.inner_kernels import InnerKernelCompiler
from cbc._support.kernel_cache import KernelCache

_BASE_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Without reference counting a call has no overhead, but cannot allocate or return an array.
_IN_PLACE_OPTIONS = _BASE_OPTIONS | {"_nrt": False}
_INLINE_OPTIONS = _IN_PLACE_OPTIONS | {"forceinline": True, "fastmath": {"contract"}}
# LLVM vectorises a floating-point sum only if it may reassociate the terms.
_SUMMING_OPTIONS = _IN_PLACE_OPTIONS | {"fastmath": {"reassoc", "contract"}}
# Additional options for a kernel that is called by another kernel.
_INNER_OPTIONS = {"pipeline_class": InnerKernelCompiler}


def _make_decorator(options: Any) -> Callable[[Callable[..., object]], Any]:
    """Return a decorator that compiles a kernel on its first call, with the numba ``options``."""

    def compile_lazily(function: Callable[..., object]) -> Callable[..., object]:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return function
        dispatcher: Any = numba.njit(**options)(function)
        dispatcher._cache = KernelCache(function)
        # Other kernels call an overload without the CPython wrapper, which is slow to compile.
        wrapper: Any = wraps(function)(lambda *arguments: dispatcher(*arguments))
        wrapper.options, wrapper.compiled = options, dispatcher
        overload(wrapper, jit_options=options | _INNER_OPTIONS, strict=False)(
            lambda *arguments: function
        )
        return wrapper

    return compile_lazily


kernel = _make_decorator(_BASE_OPTIONS | {"_nrt": True})
kernel_in_place = _make_decorator(_IN_PLACE_OPTIONS)
kernel_inline = _make_decorator(_INLINE_OPTIONS)
kernel_summing = _make_decorator(_SUMMING_OPTIONS)
# With an unsigned index, numba omits the wraparound check for negative indices.
unsigned: Any = int if numba.config.DISABLE_JIT else numba.uint64  # type: ignore[attr-defined]


def make_method_caller(name: str) -> Callable[..., Any]:
    """Return a function through which kernels call the method ``name`` of any named tuple."""

    def call_method(instance: object, *arguments: object) -> object:
        return getattr(instance, name)(*arguments)

    def register_overload(options: Any) -> None:
        @overload(call_method, jit_options=options | _INNER_OPTIONS, strict=False)
        def resolve_method(instance: Any, *arguments: object) -> object:
            method = getattr(instance.instance_class, name)
            return get_python_function(method) if method.options is options else None

    for options in (_IN_PLACE_OPTIONS, _INLINE_OPTIONS, _SUMMING_OPTIONS):
        register_overload(options)
    return call_method


def get_python_function[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """Return the uncompiled function of a kernel, or ``function`` itself if it is not a kernel."""
    return getattr(function, "__wrapped__", function)
