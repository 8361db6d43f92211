from abc import ABCMeta
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from afarray.core.array import ArrayLike
from afarray.numpy.functional.ufuncs import Methods, ufunc

Result = TypeVar("Result")

class BinaryUfunc(Methods, ufunc, Generic[Result], metaclass=ABCMeta):
    def __call__(self, x1: ArrayLike, x2: ArrayLike, /) -> Result: ...

def has_methods(function: Callable[[Any, Any], Result]) -> BinaryUfunc[Result]: ...
def binary(body: Callable[[Any, Any], Result]) -> BinaryUfunc[Result]: ...
