"""A numba pipeline for kernels that are called by other kernels.

By default numba optimises each callee and generates its machine code, then links its LLVM IR into
the caller and does both again, once for each level of nesting. This pipeline stops at the IR.
It uses numba's private API, hence the upper bound on numba in pyproject.toml.
"""

from collections.abc import Callable

from numba._dynfunc import make_function
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult


class _LinkOnlyLibrary(JITCodeLibrary):
    """LLVM IR that is optimised and compiled only as part of the outermost kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class InnerKernelCompiler(Compiler):
    """The ``pipeline_class`` of a kernel that has no entry point from Python."""

    def compile_extra(self, func: Callable[..., object]) -> CompileResult:
        """Compile ``func`` to LLVM IR, and register the library for its callers to link."""
        context = self.state.targetctx
        self.state.flags.no_compile = True
        self.state.library = _LinkOnlyLibrary(context.codegen(), func.__qualname__)
        result = super().compile_extra(func)
        # A null function pointer, used only as the key by which callers look up the library.
        # The last argument looks optional, but without it numba reads an uninitialised pointer.
        module, keepalive = result.fndesc.lookup_module(), (result.library,)
        entry_point = make_function(module, "", "", 0, result.environment, keepalive)
        context.insert_user_function(entry_point, result.fndesc, [result.library])
        return result._replace(entry_point=entry_point)
