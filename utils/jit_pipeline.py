"""Numba's compiler, without the work that it repeats for each function of a call graph.

Numba optimises a callee and emits its machine code, then does both again inside each caller. Here a
function that Python cannot call stays LLVM IR, which its callers link.
"""

import gc
from collections.abc import Callable
from typing import Any

from numba.core import codegen, compiler, registry, types
from numba.core.types.misc import unliteral


class Dispatcher(registry.CPUDispatcher):  # type: ignore[misc]
    """Compiles a callee once for integer arguments that are literals, int32 or int64."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        widened = [types.int64 if t == types.int32 else t for t in map(unliteral, arguments)]
        return super().get_call_template(tuple(widened), keywords)


class Compiler(compiler.Compiler):  # type: ignore[misc]
    """Emits machine code only for a function that has a CPython wrapper."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context, flags = self.state.targetctx, self.state.flags
        flags.no_compile = flags.no_cpython_wrapper
        library_type = _LinkOnlyLibrary if flags.no_compile else _Library
        self.state.library = library_type(context.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        is_collecting = gc.isenabled()
        gc.disable()  # the compiler allocates many objects, and each full collection visits all
        try:
            result = super().compile_extra(function)
        finally:
            if is_collecting:
                gc.enable()
        if flags.no_compile:
            # Numba looks a callee up by its entry point, which must be a unique built-in function.
            result = result._replace(entry_point=object().__dir__)
            context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Skips declarations in the function passes: numba builds a pass pipeline for each."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                pass_manager, pass_builder = self._codegen._function_pass_manager()
                pass_manager.run(function, pass_builder)


class _LinkOnlyLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Do nothing, since the module passes run on each caller's module."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
