"""The trained part of the vision network: it scores each region, then pools the regions."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from vqa_rmu.extractors.vision.mobilenet import STAGE_CHANNEL_COUNT, STATISTIC_COUNT, Backbone
from vqa_rmu.extractors.vision.vision2 import DISTORTIONS, EMBEDDING_SIZE, HISTOGRAM_SIZE

REGION_SIZE = STATISTIC_COUNT + HISTOGRAM_SIZE
LOCAL_SIZE, HEAD_COUNT, HIDDEN_SIZE = 160, 4, 256
TEXT_HIDDEN_SIZE = 64
TEXT_THRESHOLD_LOGIT = -2.5
"""A region's text share is suppressed below about 8%, which busy texture often approaches."""
HISTOGRAM_GAIN = 2.5
"""Scales up the histograms, which the backbone's statistics outnumber 37 to 1."""
FAULT_SHARE_COUNT = 4
"""KonIQ++'s fractions of raters who saw each distortion. They only train the hidden layer."""
OUTPUT_SIZES = (1, 1, 1, len(DISTORTIONS), FAULT_SHARE_COUNT)
"""Quality as a MOS; then the logits of fidelity, screen content, severities and fault shares."""


class Standardizer(nn.Module):
    """Takes a soft square root of each heavy-tailed statistic, and standardizes that."""

    softness: Tensor
    mean: Tensor
    sd: Tensor

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        self.register_buffer("softness", 0.3 * sample.std((0, 1)) + 1e-3)
        sd, mean = torch.std_mean(self.compress(sample), (0, 1))
        self.register_buffer("mean", mean)
        sd += 0.1 * sd.median()
        sd[STATISTIC_COUNT:] /= HISTOGRAM_GAIN
        self.register_buffer("sd", sd)

    def compress(self, regions: Tensor) -> Tensor:
        return regions * (regions.abs() + self.softness).rsqrt()

    def forward(self, regions: Tensor) -> Tensor:
        return (self.compress(regions) - self.mean) / self.sd


class VisionHead(nn.Module):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.local = nn.Linear(REGION_SIZE, LOCAL_SIZE)
        self.attention = nn.Linear(LOCAL_SIZE, HEAD_COUNT)
        self.regional = nn.Linear(LOCAL_SIZE, 1 + len(DISTORTIONS))
        pooled_size = REGION_SIZE + 2 * LOCAL_SIZE + 3 * self.regional.out_features
        self.hidden = nn.Linear(pooled_size + 1, HIDDEN_SIZE)
        self.residual = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE)
        self.output, self.dropout = nn.Linear(HIDDEN_SIZE, sum(OUTPUT_SIZES)), nn.Dropout(dropout)
        self.output.bias.data[:] = -2.5
        self.output.bias.data[:2] = torch.tensor([3.2, 1])
        self.regional.bias.data[:] = -3.5

    def forward(self, regions: Tensor, short_side: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the outputs, each region's logits of text and severities, and the hidden layer."""
        local = gelu(self.local(regions))
        weights = self.attention(local).softmax(dim=1)[..., None]
        attended = (weights * local.reshape(*weights.shape[:3], -1)).sum(dim=1).flatten(1)
        pooled = torch.cat([regions.mean(dim=1) / 2, attended, local.amax(dim=1) / 2], dim=1)
        size = (short_side.clamp(360, 1080) / 540).log()[:, None] * 3
        regional = self.regional(local)
        levels = 4 * regional.sigmoid()
        summary = [
            2 * levels.mean(dim=1),
            2 * (levels.square().mean(dim=1) + 1e-4).sqrt(),
            levels.amax(dim=1),
        ]
        hidden = gelu(self.hidden(torch.cat([self.dropout(pooled), *summary, size], dim=1)))
        hidden = hidden + gelu(self.residual(self.dropout(hidden)))
        return self.output(hidden), regional, hidden


def pool_stages(regions: Tensor) -> Tensor:
    """Return the whole frame's mean and standard deviation of each channel of each stage."""
    means, sds = regions[..., : 2 * STAGE_CHANNEL_COUNT].split(STAGE_CHANNEL_COUNT, dim=2)
    mean = means.mean(dim=1)
    return torch.cat([mean, (sds * sds + (means - mean[:, None]).square()).mean(dim=1).sqrt()], 1)


class VisionColumns(nn.Module):
    """From the statistics of the regions to the columns of `vision2.OUTPUTS`.

    `quality` is the mean of the head's estimate, which suits photographs better, and that of
    `line`, a ridge regression on the pooled features, which carries over to video better.
    `text` gives each region's text logit; the head's own estimate of it is only an auxiliary task.
    """

    def __init__(self, standardizer: Standardizer, head: VisionHead, line: nn.Linear) -> None:
        super().__init__()
        self.standardizer, self.head, self.line = standardizer, head, line
        self.embedding = nn.Linear(HIDDEN_SIZE, EMBEDDING_SIZE)
        self.text = nn.Sequential(
            nn.Linear(REGION_SIZE, TEXT_HIDDEN_SIZE), nn.GELU(), nn.Linear(TEXT_HIDDEN_SIZE, 1)
        )

    def forward(self, regions: Tensor, short_side: Tensor) -> Tensor:
        standardized = self.standardizer(regions)
        outputs, _, hidden = self.head(standardized, short_side)
        quality, fidelity, screen, severities, _ = outputs.split(OUTPUT_SIZES, dim=1)
        pooled, text_logits = pool_stages(regions), self.text(standardized)
        text_weights = (2 * (text_logits - TEXT_THRESHOLD_LOGIT)).sigmoid()
        text_area = (text_weights * text_logits.sigmoid()).mean(dim=1)
        quality = (quality + self.line(pooled).clamp(1, 5)) / 2
        named = [quality, fidelity.sigmoid(), screen.sigmoid(), text_area, severities.sigmoid()]
        return torch.cat([*named, self.embedding(hidden), pooled], dim=1)


class VisionNetwork(nn.Module):
    """The whole graph, from the inputs that `vision2.prepare_inputs` gives."""

    def __init__(self, backbone: Backbone, columns: VisionColumns) -> None:
        super().__init__()
        self.backbone, self.columns = backbone, columns

    def forward(
        self, image: Tensor, pooling: Tensor, histograms: Tensor, short_side: Tensor
    ) -> Tensor:
        regions = torch.cat([self.backbone(image, pooling), histograms], dim=2)
        columns: Tensor = self.columns(regions, short_side)
        return columns
