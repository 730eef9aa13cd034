"""The shapes of the built-in networks, and the inference settings that their files hold."""

from typing import Any

from pretraining.prior import MAX_CLASSES
from tabpfgen.model import Task

ARCHITECTURE = "tabpfn_v3"
# The shipped networks' channels for a cell, and their layers that compare rows.
WIDTH, LAYERS = 32, 4
_HEAD_WIDTH = 16
_HEADS: dict[Task, dict[str, Any]] = {
    "classifier": {
        "max_num_classes": MAX_CLASSES,
        "decoder_head_dim": 32,
        "decoder_num_heads": 4,
        "decoder_use_softmax_scaling": True,
    },
    "regressor": {"max_num_classes": 0, "num_buckets": 256},
}
# Without settings of its own a checkpoint gets v2.5's, with a fingerprint column and SVD features
# that this one has never seen.
INFERENCE_CONFIG = {
    "PREPROCESS_TRANSFORMS": [
        {
            "name": "squashing_scaler_default",
            "categorical_name": "numeric",
            "max_features_per_estimator": 100,
        }
    ],
    "FINGERPRINT_FEATURE": False,
    "SOFTMAX_TEMPERATURE": 1.0,
    # The regressor has learnt skewed targets as they are, and a power transform lowers its R².
    "REGRESSION_Y_PREPROCESS_TRANSFORMS": [None],
    "REGRESSION_TARGET_SIGN_FLIP": True,
    "MAX_NUMBER_OF_CLASSES": MAX_CLASSES,
    # The stock classifier shares a wider table's columns among its estimators.
    "MAX_NUMBER_OF_FEATURES": 1000,
    # It shares a longer table's rows among them too.
    "SUBSAMPLE_SAMPLES": 5000,
    "MAX_NUMBER_OF_SAMPLES": 100_000,
    "MAX_CPU_SAMPLES": 100_000,
}


def configure(task: Task, width: int = WIDTH, layers: int = LAYERS) -> dict[str, Any]:
    """Return a network's shape. A wider one has more heads, each as wide as before."""
    n_heads, rest = divmod(width, _HEAD_WIDTH)
    if rest or n_heads < 1:
        raise ValueError(f"The width must be a multiple of {_HEAD_WIDTH}; got {width}.")
    return _HEADS[task] | {
        "embed_dim": width,
        "dist_embed_num_blocks": 2,
        "dist_embed_num_heads": n_heads,
        "dist_embed_num_inducing_points": 16,
        "feat_agg_num_blocks": 2,
        "feat_agg_num_heads": n_heads,
        "feat_agg_num_cls_tokens": 4,
        "nlayers": layers,
        "icl_num_heads": 2 * n_heads,
        "softmax_scaling_mlp_hidden_dim": 16,
    }
