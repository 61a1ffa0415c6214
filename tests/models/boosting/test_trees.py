import lightgbm
import numpy as np

from survbench.models.boosting.trees import TreeArrays


def test_stored_trees_match_lightgbm_predictions():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 3)).astype(np.float32)
    rows = np.column_stack([np.repeat(x, 6, axis=0), np.tile(np.arange(6), len(x))])
    label = rows[:, 0] * (rows[:, 3] - 2.5) + np.sin(rows[:, 3]) + rng.normal(size=len(rows))
    booster = lightgbm.train({"verbosity": -1, "num_threads": 1}, lightgbm.Dataset(rows, label), 20)
    structures = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
    trees = TreeArrays.from_structures(structures, 1.0)
    assert (trees.column == 3).any()
    np.testing.assert_allclose(trees.sum_trees(x, 6).ravel(), booster.predict(rows), atol=1e-12)
