"""JAX on its GPU against JAX on its CPU."""

import jax
import jax.numpy as jnp
import numpy as np

rng = np.random.default_rng(0)


def on_both(function, *args):
    devices = jax.devices("cpu")[0], jax.devices("gpu")[0]
    return [jax.device_get(jax.jit(function)(*jax.device_put(args, each))) for each in devices]


def test_the_gpu_is_the_default():
    assert jax.default_backend() == "gpu"


def test_a_cnn_trains():
    shapes = (8, 3, 16, 16), (4, 3, 3, 3), (4 * 16 * 16, 10)
    x, *weights = (rng.standard_normal(each, np.float32) for each in shapes)

    def loss(weights, x, labels):
        hidden = jnp.tanh(jax.lax.conv(x, weights[0], (1, 1), "SAME")).reshape(len(x), -1)
        return -(jax.nn.log_softmax(hidden @ weights[1]) * jax.nn.one_hot(labels, 10)).mean()

    def train(weights, x, labels):
        def step(weights, _):
            value, slopes = jax.value_and_grad(loss)(weights, x, labels)
            return jax.tree.map(lambda it, slope: it - 0.1 * slope, weights, slopes), value

        return jax.lax.scan(step, weights, length=5)[1]

    with jax.default_matmul_precision("highest"):
        want, got = on_both(train, [each / 20 for each in weights], x, rng.integers(10, size=8))
    assert want[-1] < 0.9 * want[0]
    np.testing.assert_allclose(got, want, rtol=1e-4)


def test_random_numbers_and_sorting():
    want, got = on_both(lambda key: jnp.sort(jax.random.bits(key, 5000)), jax.random.PRNGKey(0))
    np.testing.assert_array_equal(got, want)
