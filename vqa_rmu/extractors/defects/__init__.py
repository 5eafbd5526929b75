"""Direct measures of distortions that the published sets miss, or confuse with content."""

from vqa_rmu.extractors.base import create_sampled_frame_group
from vqa_rmu.extractors.defects import blocks, coding, exposure, spectrum, texture
from vqa_rmu.extractors.presentation import judder

GROUPS = (
    create_sampled_frame_group(exposure.EXPOSURE_COLUMNS, exposure.measure_exposure),
    create_sampled_frame_group(texture.COLUMNS, texture.measure_texture),
    create_sampled_frame_group(coding.COLUMNS, coding.measure_coding_artifacts),
    judder.FEATURE_GROUP,
    create_sampled_frame_group(exposure.EXTREME_COLUMNS, exposure.measure_extremes),
    create_sampled_frame_group(spectrum.COLUMNS, spectrum.measure_spectrum),
    create_sampled_frame_group(blocks.COLUMNS, blocks.measure_block_sparsity),
)
COLUMNS = tuple(column for group in GROUPS for column in group.columns)
