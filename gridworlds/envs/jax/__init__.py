"""A world's table as a pure JAX env, with gymnax's interface. Begin with `env.py`."""

from gridworlds.support.errors import missing_extra

try:
    import jax  # noqa: F401
except ModuleNotFoundError:
    raise missing_extra("the JAX env", "deep") from None

from gridworlds.envs.jax.env import EnvParams, EnvState, JaxEnv, make

__all__ = ["EnvParams", "EnvState", "JaxEnv", "make"]
