"""The values of a feature set do not change within a version."""

import csv

import numpy as np
import pytest
from media import REPOSITORY_ROOT

import vqa_rmu
from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.extractors.registry import VERSIONS, list_columns, list_columns_with_legacy

STORED_DIRECTORY = REPOSITORY_ROOT / "tests" / "stored"
VIDEO_PATH = STORED_DIRECTORY / "moving.mp4"


@pytest.mark.parametrize(("name", "version"), VERSIONS.items())
def test_a_feature_set_matches_its_stored_tables(name, version):
    """Never regenerate a table: stored models were trained on such values. Add a version."""
    features = vqa_rmu.features(VIDEO_PATH, name)
    all_columns, current_columns = list_columns_with_legacy([name]), list_columns([name])
    if legacy_columns := tuple(column for column in all_columns if column not in current_columns):
        table = analyze_video(str(VIDEO_PATH), AnalysisConfig((name,), legacy_columns)).features
        features |= {column: table[column] for column in legacy_columns}

    legacy_paths = STORED_DIRECTORY.glob(f"{name}-{version}-edition-*.csv")
    for path in (STORED_DIRECTORY / f"{name}-{version}.csv", *legacy_paths):
        with path.open() as file:
            header, *rows = (row[1:] for row in csv.reader(file))
        for column, expected in zip(header, np.array(rows, float).T, strict=True):
            assert features[column] == pytest.approx(expected, rel=2e-3, abs=1e-4), column
