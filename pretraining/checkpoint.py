"""The shapes of the built-in networks, and the inference settings that their files hold."""

from typing import Any

from pretraining.prior import MAX_CLASSES
from tabpfgen.model import Task

ARCHITECTURE = "tabpfn_v3"
_TRUNK = {
    "embed_dim": 48,
    "dist_embed_num_blocks": 2,
    "dist_embed_num_heads": 3,
    "dist_embed_num_inducing_points": 16,
    "feat_agg_num_blocks": 2,
    "feat_agg_num_heads": 3,
    "feat_agg_num_cls_tokens": 4,
    "nlayers": 6,
    "icl_num_heads": 6,
    "softmax_scaling_mlp_hidden_dim": 16,
}
_DECODER = {"decoder_head_dim": 32, "decoder_num_heads": 4, "decoder_use_softmax_scaling": True}
CONFIGS: dict[Task, dict[str, Any]] = {
    "classifier": _TRUNK | _DECODER | {"max_num_classes": MAX_CLASSES},
    "regressor": _TRUNK | {"max_num_classes": 0, "num_buckets": 256},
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
    "MAX_NUMBER_OF_CLASSES": MAX_CLASSES,
    # The stock classifier shares a wider table's columns among its estimators.
    "MAX_NUMBER_OF_FEATURES": 1000,
    # It shares a longer table's rows among them too.
    "SUBSAMPLE_SAMPLES": 5000,
    "MAX_NUMBER_OF_SAMPLES": 100_000,
    "MAX_CPU_SAMPLES": 100_000,
}
