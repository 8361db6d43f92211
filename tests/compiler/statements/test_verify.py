"""The verifier of statements catches each kind of fault."""

import pytest

from afarray.compiler.statements.form import (
    Declare,
    Exchange,
    For,
    If,
    Let,
    Routine,
    Store,
    Sync,
)
from afarray.compiler.statements.values import GROUP, ONE, THREAD, Name, Number, Scratch
from afarray.compiler.statements.verify import verify
from afarray.core.dtypes import FLOAT32, INT32

i, n, x = Name("i"), Name("n"), Name("x", FLOAT32)
total, half = Scratch("total", FLOAT32), Number(0.5, FLOAT32)
DIVERGES = "only some threads reach a barrier"
FAULTS = {
    "a name before its binding": ([Let(n, i), Let(i, ONE)], "i is not bound"),
    "a name after its block": ([If(GROUP < 1, [Let(i, ONE)]), Let(n, i)], "i is not bound"),
    "a variable after its loop": ([For(i, ONE, 1, []), Let(n, i)], "i is not bound"),
    "an undeclared array": ([Store(total[0], half)], "total is not bound"),
    "a name bound twice": ([Let(i, ONE), Let(i, ONE)], "i is bound twice"),
    "a binding of another type": ([Let(x, ONE)], "a wrong type"),
    "a store of another type": ([Declare(total), Store(total[0], ONE)], "a store of a wrong type"),
    "a barrier in a branch": ([Let(n, THREAD + 1), If(n < 2, [Sync.BARRIER])], DIVERGES),
    "a barrier in an uneven loop": ([For(i, THREAD, 4, [Sync.BARRIER])], DIVERGES),
    "an exchange in a branch": ([If(THREAD < 2, [Exchange(x, half, 1)])], DIVERGES),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named(name):
    body, message = FAULTS[name]
    with pytest.raises(AssertionError, match=message):
        verify(Routine((), body, INT32, threads=4))


def test_a_whole_group_may_skip_a_barrier():
    routine = Routine((), [If(GROUP < 1, [Sync.BARRIER])], INT32, threads=4)
    assert verify(routine) is routine
