"""NVIDIA Warp on `cuda` against its own CPU back end."""

import numpy as np
import warp as wp


@wp.kernel
def attract(x: wp.array(dtype=wp.vec3), moved: wp.array(dtype=wp.vec3)):
    i, force = wp.tid(), wp.vec3()
    for j in range(x.shape[0]):
        way = x[j] - x[i]
        force += way / wp.pow(wp.dot(way, way) + 0.1, 1.5)
    moved[i] = x[i] + 0.001 * force


@wp.kernel
def spread(x: wp.array(dtype=wp.vec3), total: wp.array(dtype=float)):
    wp.atomic_add(total, 0, wp.length_sq(x[wp.tid()]))


def simulate(start, device):
    with wp.ScopedDevice(device), wp.Tape() as tape:
        states = [wp.array(start, dtype=wp.vec3, requires_grad=True)]
        for _ in range(3):
            states.append(wp.zeros_like(states[0]))
            wp.launch(attract, len(start), states[-2:])
        total = wp.zeros(1, requires_grad=True)
        wp.launch(spread, len(start), [states[-1], total])
    tape.backward(total)
    return states[-1].numpy(), states[0].grad.numpy()


def test_particles_and_their_gradients():
    start = np.random.default_rng(0).standard_normal((100, 3), np.float32)
    np.testing.assert_allclose(simulate(start, "cuda"), simulate(start, "cpu"), atol=1e-4)
