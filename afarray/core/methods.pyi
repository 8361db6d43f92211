from collections.abc import Callable
from typing import TypeVar

from afarray.interop.methods import ExchangeMethods
from afarray.numpy.methods import NumpyMethods
from afarray.numpy.operators import Operators

Class = TypeVar("Class", bound=type)

class Methods(Operators, NumpyMethods, ExchangeMethods): ...

def attached_to(target: type) -> Callable[[Class], Class]: ...
