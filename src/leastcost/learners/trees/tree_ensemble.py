"""Trees grown by scikit-learn, kept as plain data and walked by XGBoost's fast predictor."""

import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xgboost as xgb
from scipy import sparse

from leastcost.learners.trees.xgboost_trees import load_booster
from leastcost.serialization import Plain

ROWS_AT_ONCE = 8192
NO_PARENT = 2**31 - 1


@dataclass(frozen=True)
class FlatTree:
    """One tree in XGBoost's JSON, less its id, and the class shares of its leaves."""

    nodes: str
    leaf_values: sparse.csr_array

    @classmethod
    def of(cls, fitted: Any, n_classes: int) -> Self:
        """From a scikit-learn tree that was fitted on some of the codes 0 to `n_classes` - 1."""
        tree = fitted.tree_
        seen = sparse.csr_array(tree.value[tree.children_left < 0, 0].astype(np.float32))
        parts = seen.data, fitted.classes_[seen.indices].astype(np.int32), seen.indptr
        return cls(json.dumps(_nodes(tree)), sparse.csr_array(parts, shape=(seen.shape[0], n_classes)))


@dataclass(frozen=True)
class TreeEnsemble:
    """`booster` numbers a row's leaf in each tree. Tree t's leaves begin at `leaf_values[starts[t]]`."""

    booster: xgb.Booster
    starts: np.ndarray
    leaf_values: sparse.csr_array

    @classmethod
    def of(cls, trees: list[FlatTree], n_columns: int, n_jobs: int | None = None) -> Self:
        booster = load_booster(_model(trees, n_columns), n_jobs)
        starts = np.cumsum([0] + [tree.leaf_values.shape[0] for tree in trees[:-1]])
        return cls(booster, starts, sparse.vstack([tree.leaf_values for tree in trees], format="csr"))

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        """The mean over the trees of the class shares in each row's leaf."""
        trees = len(self.starts)
        total = np.empty((len(X), self.leaf_values.shape[1]))
        for start in range(0, len(X), ROWS_AT_ONCE):
            rows = X[start : start + ROWS_AT_ONCE]
            found = self.booster.inplace_predict(rows, validate_features=False).reshape(len(rows), trees)
            leaves = (found.astype(np.int64) + self.starts).ravel()
            parts = np.ones(len(leaves), np.float32), leaves, np.arange(len(rows) + 1) * trees
            reached = sparse.csr_array(parts, shape=(len(rows), self.leaf_values.shape[0]))
            total[start : start + ROWS_AT_ONCE] = (reached @ self.leaf_values).toarray()
        return total / total.sum(axis=1, keepdims=True)

    def dump(self) -> Plain:
        return {
            "booster": bytes(self.booster.save_raw("ubj")),
            "starts": self.starts,
            "shares": [self.leaf_values.data, self.leaf_values.indices, self.leaf_values.indptr],
            "shape": [int(size) for size in self.leaf_values.shape],
        }

    @classmethod
    def load(cls, plain: Plain, n_jobs: int | None = None) -> Self:
        leaf_values = sparse.csr_array(tuple(plain["shares"]), shape=tuple(plain["shape"]))
        return cls(load_booster(plain["booster"], n_jobs), plain["starts"], leaf_values)


def _nodes(tree: Any) -> dict[str, Any]:
    """The tree in XGBoost's terms. The value of a leaf is its number."""
    split = tree.children_left >= 0
    # XGBoost takes it for granted that a right child directly follows its sibling.
    order = np.append(0, np.column_stack([tree.children_left, tree.children_right])[split])
    left = np.where(split, 2 * np.cumsum(split) - 1, -1)
    # scikit-learn goes left on `<=` a float64, and XGBoost on `<` a float32.
    nearest = tree.threshold.astype(np.float32)
    above = np.where(nearest > tree.threshold, nearest, np.nextafter(nearest, np.float32(np.inf)))
    zeros = [0.0] * tree.node_count
    return {
        "left_children": left[order].tolist(),
        "right_children": (left + split)[order].tolist(),
        "parents": [NO_PARENT, *order.argsort()[split].repeat(2).tolist()],
        "split_indices": np.where(split, tree.feature, 0)[order].tolist(),
        "split_conditions": np.where(split, above, np.cumsum(~split) - 1.0)[order].tolist(),
        "default_left": tree.missing_go_to_left[order].tolist(),
        "split_type": [0] * tree.node_count,
        **dict.fromkeys(["base_weights", "loss_changes", "sum_hessian"], zeros),
        **{f"categories{part}": [] for part in ["", "_nodes", "_segments", "_sizes"]},
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(tree.n_features),
            "num_nodes": str(tree.node_count),
            "size_leaf_vector": "1",
        },
    }


def _model(trees: list[FlatTree], n_columns: int) -> bytearray:
    """A regression model with one output for each tree."""
    count = len(trees)
    model = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(count)},
        "iteration_indptr": [0, count],
        "tree_info": list(range(count)),
        "trees": "TREES",
    }
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": {
            "base_score": str([0.0] * count),
            "num_class": "0",
            "num_feature": str(n_columns),
            "num_target": str(count),
        },
        "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
    }
    # Trees wait as text, which takes a fraction of the memory of Python's lists.
    listed = ",".join(f'{{"id":{number},{tree.nodes[1:]}' for number, tree in enumerate(trees))
    whole = json.dumps({"learner": learner, "version": [3, 2, 0]})
    return bytearray(whole.replace('"TREES"', f"[{listed}]"), "ascii")
