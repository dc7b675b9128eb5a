"""XGBoost on `cuda` against itself on the CPU."""

import json

import numpy as np
import xgboost


def test_boosted_trees():
    # With fewer values than bins, both devices have the same splits to choose from.
    x = np.random.default_rng(0).integers(32, size=(500, 8)).astype(np.float32) / 32
    y, found = 3 * x[:, 0] + np.sin(6 * x[:, 1]), []
    for device in ("cpu", "cuda"):
        data = xgboost.DMatrix(x, y)
        model = xgboost.train({"device": device, "max_depth": 3}, data, 5)
        used = json.loads(model.save_config())["learner"]["generic_param"]["device"]
        assert used.startswith(device)
        found.append(model.predict(data))
    assert np.std(found[0] - y) < np.std(y) / 2
    np.testing.assert_allclose(found[1], found[0], atol=1e-4)
