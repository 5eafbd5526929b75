"""Saving and loading model files, and rejecting corrupt ones."""

import json
import math
import pickle
from dataclasses import fields, replace

import numpy as np
import pytest
from media import REPOSITORY_ROOT
from safetensors import safe_open
from safetensors.numpy import save_file

from vqa_rmu import ModelError
from vqa_rmu.files import get_weights_path
from vqa_rmu.model.checkpoint import BUNDLED_MODELS, load_model, save_model
from vqa_rmu.model.inference import Predictor

FORMAT_1_PATH = REPOSITORY_ROOT / "tests" / "stored" / "format1.safetensors"
DEFAULT_PATH = get_weights_path("default")


def read_model_file(path):
    with safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["vqa_rmu"])
        return header, {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118


def write_modified_model(path, modify, source_path=FORMAT_1_PATH):
    """Copy a model file to `path`, after `modify(header, tensors)` has changed it in place."""
    header, tensors = read_model_file(source_path)
    modify(header, tensors)
    save_file(tensors, path, {"vqa_rmu": json.dumps(header)})
    return path


def test_saved_model_loads_with_the_same_scores_and_metadata(tmp_path):
    model = load_model()
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")

    rows = model.normalizer.knots[: len(model.columns)].T
    np.testing.assert_array_equal(
        Predictor(loaded).predict_sequence(rows).quality,
        Predictor(model).predict_sequence(rows).quality,
    )
    assert loaded.about == model.about
    assert loaded.calibration.half_width == model.calibration.half_width


@pytest.mark.parametrize("name", BUNDLED_MODELS)
def test_saving_keeps_the_released_keys_and_tensor_names(tmp_path, name):
    save_model(load_model(name), tmp_path / name)
    header, tensors = read_model_file(tmp_path / name)
    expected_header, expected_tensors = read_model_file(get_weights_path(name))

    # Loading converts an integer scale to floats, which changes the checksum.
    del header["checksum"], expected_header["checksum"]
    assert list(header.items()) == list(expected_header.items())
    np.testing.assert_equal(tensors, expected_tensors)


def test_every_preprocessing_field_is_stored(tmp_path):
    model = load_model(FORMAT_1_PATH)
    inverted = {field.name: not field.default for field in fields(model.preprocessing)}
    preprocessing = replace(model.preprocessing, **inverted)
    save_model(replace(model, preprocessing=preprocessing), tmp_path / "model")
    assert load_model(tmp_path / "model").preprocessing == preprocessing


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"format": 99}, "later vqa-rmu"),
        ({"feature_sets": {"os": 1}}, "feature set 'os'"),
        ({"cell": "eval"}, "damaged"),
        ({"about": []}, "damaged"),
        ({"about": {"seen": 3}}, "damaged"),
        ({"span": math.inf}, "damaged"),
        ({"scale": [1, math.inf]}, "damaged"),
        ({"step_s": -1}, "damaged.*step_s=-1"),
        ({"columns": [7]}, "damaged"),
        ({"format": "1"}, "damaged"),
        ({"feature_sets": []}, "damaged"),
    ],
    ids=str,
)
def test_invalid_header_value_is_rejected(tmp_path, entries, message):
    path = write_modified_model(tmp_path / "model", lambda header, _: header.update(entries))
    with pytest.raises(ModelError, match=message):
        load_model(path)


@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (lambda header, _: header["columns"].pop(), "damaged"),
        (lambda _, tensors: tensors.pop("network/cell.W"), "damaged"),
        (lambda _, tensors: tensors["network/cell.b"].fill(np.nan), "not finite"),
    ],
    ids=["missing column", "missing tensor", "NaN"],
)
def test_inconsistent_tensors_are_rejected(tmp_path, modify, message):
    path = write_modified_model(tmp_path / "model", modify)
    with pytest.raises(ModelError, match=message):
        load_model(path)


@pytest.mark.parametrize("source_path", [FORMAT_1_PATH, DEFAULT_PATH], ids=["format 1", "default"])
@pytest.mark.parametrize("byte_count", [4, 512])
def test_zeroed_file_tail_is_rejected(tmp_path, source_path, byte_count):
    (tmp_path / "model").write_bytes(source_path.read_bytes()[:-byte_count] + bytes(byte_count))
    with pytest.raises(ModelError, match="damaged"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize(
    "modify",
    [
        lambda header, _: header.update(span=9),
        lambda _, tensors: tensors["network/cell.b"][:1].fill(0),
    ],
    ids=["header", "tensor"],
)
def test_checksum_detects_a_modification(tmp_path, modify):
    path = write_modified_model(tmp_path / "model", modify, DEFAULT_PATH)
    with pytest.raises(ModelError, match="checksum"):
        load_model(path)


def test_pickle_is_not_executed(tmp_path):
    marker_path = tmp_path / "executed"

    class Payload:
        def __reduce__(self):
            return open, (str(marker_path), "w")

    (tmp_path / "model.pt").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(ModelError, match="not a vqa-rmu model"):
        load_model(tmp_path / "model.pt")
    assert not marker_path.exists()
