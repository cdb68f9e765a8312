"""Errors for misplaced keywords, which name the public function that was called."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

_UNEXPECTED_KEYWORD = re.compile(r"got an unexpected keyword argument '(\w+)'.*")
_RNG_SYNONYMS = ("seed", "random_state", "random_seed")


def explain_keywords[Function: Callable[..., Any]](function: Function) -> Function:
    """Name `function` in the TypeError for an unexpected keyword, also if it forwards keywords."""

    @contextmanager
    def rename_errors(keywords: Mapping[str, Any]) -> Iterator[None]:
        try:
            yield
        except TypeError as error:
            match = _UNEXPECTED_KEYWORD.search(str(error))
            parameters = inspect.signature(function).parameters
            if not match or match[1] not in keywords.keys() - parameters.keys():
                raise  # from other code, such as a user's function
            message = match[0]
            # A function that forwards keywords keeps the advice of the one that it called.
            if match[1] in _RNG_SYNONYMS and "rng" in parameters:
                message = f"got an unexpected keyword argument {match[1]!r}; pass rng= instead"
            name = function.__qualname__.removesuffix(".__init__")
            raise TypeError(f"{name}() {message}") from None

    def call(*arguments: Any, **keywords: Any) -> Any:
        with rename_errors(keywords):
            return function(*arguments, **keywords)

    async def call_async(*arguments: Any, **keywords: Any) -> Any:
        with rename_errors(keywords):
            return await function(*arguments, **keywords)

    is_async = inspect.iscoroutinefunction(function)
    return cast(Function, functools.wraps(function)(call_async if is_async else call))
