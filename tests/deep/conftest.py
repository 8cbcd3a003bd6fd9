import jax
import pytest


@pytest.fixture(autouse=True)
def quick_compiling(request):
    """Most tests spend their time compiling, which XLA does sooner if it hardly optimises.

    One that trains for long asks for `fast_code` instead.
    """
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", "fast_code" not in request.fixturenames)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture
def fast_code():
    """XLA optimises, as it does for a user."""
