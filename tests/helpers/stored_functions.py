"""Functions that the pickles in `data` name, so these names must stay."""

import afarray as af
import afarray.numpy as xp


def energy(x, power=2):
    return xp.sum(x**power)


@af.jit(static_argnames="power")
def decorated(x, power=2):
    return energy(x, power)


def same(x):
    return x


def forward(x):
    return x, None


def halve_cotangent(_, cotangent):
    return (cotangent / 2,)


def triple_tangent(primals, tangents):
    return primals[0], 3 * tangents[0]


def transformed():
    """Return one of each kind of wrapper, none of which can be found by its name."""
    halved, tripled = af.custom_vjp(same), af.custom_jvp(same)
    halved.defvjp(forward, halve_cotangent)
    tripled.defjvp(triple_tangent)
    return {
        "decorated": decorated,
        "static": af.jit(energy, static_argnums=1),
        "donating": af.jit(same, donate_argnums=0),
        "gradients": af.jit(af.vmap(af.grad(af.checkpoint(energy)), out_axes=0)),
        "value": af.jit(af.value_and_grad(fun=decorated)),
        "hessian": af.jit(af.hessian(energy)),
        "halved": af.jit(af.jacrev(halved)),
        "tripled": af.jit(af.jacfwd(tripled)),
    }
