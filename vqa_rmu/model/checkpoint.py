"""Reads and writes model files: safetensors with one JSON header. Loading executes no code.

The stored header keys and tensor names are fixed by the released formats. The key maps below
translate them to field names, so a field can be renamed without changing any file.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from vqa_rmu.errors import ModelError
from vqa_rmu.extractors.config import PreprocessingConfig
from vqa_rmu.extractors.registry import VERSIONS
from vqa_rmu.files import PathLike, get_weights_path, write_atomically
from vqa_rmu.model.calibration import Calibration
from vqa_rmu.model.causes import CAUSES
from vqa_rmu.model.inference import Predictor
from vqa_rmu.model.legacy import upgrade_format_1_header
from vqa_rmu.model.model import INPUT_KIND_DESCRIPTIONS, Model
from vqa_rmu.model.network import Network
from vqa_rmu.model.preprocessing import Normalizer
from vqa_rmu.types import FloatArray

FORMAT_VERSION = 3
BUNDLED_MODELS = ("default", "accurate")
ModelSource = PathLike | Model

# Each map is {stored key: attribute}. The header's keys are written in this order.
_HEADER_KEYS = {
    "columns": "normalizer.columns",
    "ratios": "normalizer.ratios",
    "cell": "network.cell",
    "gelu": "network.has_gelu",
    "scale": "scale",
    "span": "horizon_steps",
    "feature_sets": "feature_sets",
    "reads": "input_kind",
    "mirrored": "is_mirrored",
    "follows_account": "uses_playback_events",
    "step_s": "step_s",
    "frames": "preprocessing",
    "about": "about",
}
_PREPROCESSING_KEYS = {
    "as_displayed": "as_displayed",
    "cut_bars": "cut_bars",
    "skip_blanks": "skip_blanks",
    "landscape": "landscape",
    "thin_motion": "thin_motion",
    "whole_seconds": "whole_seconds",
    "by_shot": "by_shot",
    "sparse_motion": "sparse_motion",
    "enlarge_small": "enlarge_small",
    "extended_stats": "extended_stats",
    "sparse_spatial": "sparse_spatial",
}
_NORMALIZER_KEYS = {"knots": "knots", "levels": "levels", "mixing": "mixing"}
_CALIBRATION_KEYS = {
    "half_width": "half_width",
    "precision": "precision",
    "ratings": "rating_quantiles",
}
_METADATA_KEY = "vqa_rmu"
_CORRUPTION_ERRORS = (
    SafetensorError,
    OSError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


def save_model(model: Model, path: Path) -> None:
    """Write `model` to `path` atomically, in the current format.

    Raises:
        OutputError: `path` cannot be written.
    """
    header, tensors = _serialize_model(model)
    header["checksum"] = _compute_checksum(header, tensors)
    write_atomically(path, save(tensors, {_METADATA_KEY: json.dumps(header)}))


def load_model(name_or_path: ModelSource = "default") -> Model:
    """Load a bundled model or a model file of any released format.

    Args:
        name_or_path: "default", "accurate" or a file path. A `Model` is returned unchanged.

    Returns:
        The model. Its `name` is the file's stem, "@" and a digest of the file's content.

    Raises:
        ModelError: The file is missing or corrupt, or requires a later version of vqa-rmu.
    """
    if isinstance(name_or_path, Model):
        return name_or_path
    is_bundled = name_or_path in BUNDLED_MODELS
    path = get_weights_path(str(name_or_path)) if is_bundled else Path(name_or_path)
    if not path.is_file():
        raise ModelError(
            f"{path}: no such model file; the bundled models are {', '.join(BUNDLED_MODELS)}"
        )
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads(file.metadata()[_METADATA_KEY])
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        _check_versions(path, header)
        if header["format"] == 1:
            header = upgrade_format_1_header(header, tensors)
        elif header["checksum"] != _compute_checksum(header, tensors):
            raise ValueError("checksum mismatch")
        _check_header(header)
        _check_finite(tensors)
        model = _deserialize_model(header, tensors)
        _check_shapes(model)
        digest = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
    except _CORRUPTION_ERRORS as error:
        raise ModelError(f"{path}: not a vqa-rmu model, or a damaged one ({error})") from error
    return replace(model, name=f"{path.stem}@{digest}")


def _map_to_stored_keys(instance: object, key_map: Mapping[str, str]) -> dict[str, Any]:
    return {key: attrgetter(attribute)(instance) for key, attribute in key_map.items()}


def _map_to_attributes(stored: Mapping[str, Any], key_map: Mapping[str, str]) -> dict[str, Any]:
    return {key_map[key]: value for key, value in stored.items()}


def _select_by_prefix(values: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Return the entries whose key starts with `prefix`, with the prefix removed."""
    return {
        key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)
    }


def _serialize_model(model: Model) -> tuple[dict[str, Any], dict[str, FloatArray]]:
    """Return the header, without its checksum, and the tensors."""
    header = {"format": FORMAT_VERSION, **_map_to_stored_keys(model, _HEADER_KEYS)}
    header["frames"] = _map_to_stored_keys(model.preprocessing, _PREPROCESSING_KEYS)
    header |= {key: dict(value) for key, value in header.items() if isinstance(value, Mapping)}
    groups = {
        "network": model.network.weights,
        "causes": model.legacy_cause_weights,
        "normaliser": _map_to_stored_keys(model.normalizer, _NORMALIZER_KEYS),
    }
    if model.anchors.size:
        groups["anchors"] = {"inputs": model.anchors}
    if model.calibration:
        groups["calibration"] = _map_to_stored_keys(model.calibration, _CALIBRATION_KEYS)
    tensors: dict[str, FloatArray] = {
        f"{group}/{name}": np.array(value, dtype=np.float64, order="C")
        for group, members in groups.items()
        for name, value in members.items()
    }
    return header, tensors


def _deserialize_model(header: Mapping[str, Any], tensors: Mapping[str, FloatArray]) -> Model:
    low, high = header["scale"]
    parsed = {
        **header,
        "columns": tuple(header["columns"]),
        "ratios": tuple((numerator, denominator) for numerator, denominator in header["ratios"]),
        "scale": (float(low), float(high)),
        "span": int(header["span"]),
        "follows_account": bool(header["follows_account"]),
        "step_s": float(header["step_s"]),
        "frames": PreprocessingConfig(**_map_to_attributes(header["frames"], _PREPROCESSING_KEYS)),
    }
    fields = {attribute: parsed[key] for key, attribute in _HEADER_KEYS.items()}
    normalizer = Normalizer(
        **_select_by_prefix(fields, "normalizer."),
        **_map_to_attributes(_select_by_prefix(tensors, "normaliser/"), _NORMALIZER_KEYS),
    )
    network = Network(
        _select_by_prefix(tensors, "network/"), **_select_by_prefix(fields, "network.")
    )
    calibration = None
    if stored := _select_by_prefix(tensors, "calibration/"):
        stored["half_width"] = stored["half_width"].item()
        calibration = Calibration(**_map_to_attributes(stored, _CALIBRATION_KEYS))
    return Model(
        normalizer=normalizer,
        network=network,
        calibration=calibration,
        legacy_cause_weights=_select_by_prefix(tensors, "causes/"),
        anchors=tensors.get("anchors/inputs", np.empty((0, 0))),
        **{name: value for name, value in fields.items() if "." not in name},
    )


def _compute_checksum(header: Mapping[str, Any], tensors: Mapping[str, FloatArray]) -> str:
    digest = hashlib.sha256(json.dumps({**header, "checksum": None}, sort_keys=True).encode())
    for name in sorted(tensors):
        digest.update(repr((name, tensors[name].shape)).encode())
        digest.update(tensors[name].ravel().data)
    return digest.hexdigest()


def _check_versions(path: Path, header: Mapping[str, Any]) -> None:
    if header["format"] > FORMAT_VERSION:
        raise ModelError(f"{path}: written by a later vqa-rmu (format {header['format']}); upgrade")
    for name, version in header["feature_sets"].items():
        if VERSIONS.get(name) != version:
            raise ModelError(
                f"{path}: requires version {version} of the feature set '{name}'; upgrade"
            )


def _check_header(header: Mapping[str, Any]) -> None:
    def has_only(expected_type: type, values: Iterable[object]) -> bool:
        return not isinstance(values, str) and all(
            issubclass(value_type, expected_type) for value_type in set(map(type, values))
        )

    low, high = header["scale"]
    digest_lists = _select_by_prefix(header["about"], "seen").values()
    validity = {
        "columns": has_only(str, header["columns"]),
        "gelu": isinstance(header["gelu"], bool),
        "scale": -math.inf < low < high < math.inf,
        "span": isinstance(header["span"], int) and 1 <= header["span"] < 1 << 31,
        "step_s": 0 <= header["step_s"] < math.inf,
        "frames": has_only(bool, header["frames"].values()),
        "reads": header["reads"] in INPUT_KIND_DESCRIPTIONS,
        "mirrored": isinstance(header["mirrored"], bool),
        "about": all(has_only(int, digests) for digests in digest_lists),
    }
    for key, is_valid in validity.items():
        if not is_valid:
            raise ValueError(f"invalid header value {key}={header[key]!r:.60}")


def _check_finite(tensors: Mapping[str, FloatArray]) -> None:
    for name, tensor in tensors.items():
        if not np.isfinite(tensor).all():
            raise ValueError(f"tensor '{name}' has values that are not finite")


def _check_shapes(model: Model) -> None:
    """Run one row through every part of `model`. NumPy raises if two shapes are incompatible."""
    predictor, values = Predictor(model), np.ones((1, len(model.columns)))
    inputs = model.normalizer(values)
    predictor.predict_sequence(values).quality.reshape(1)
    if model.anchors.size:
        np.vstack([inputs, model.anchors])
    if model.calibration:
        model.calibration.compute_half_width(inputs)
        model.calibration.compute_percentile(0)
    (logits,) = predictor.encode_rows(inputs).cause_logits
    if len(logits) > len(CAUSES):
        raise ValueError(f"the cause head has {len(logits)} outputs for {len(CAUSES)} causes")
