"""The default recipe pools the seconds of a short clip evenly."""

import torch

from vqa_rmu.training.network import QualityNetwork
from vqa_rmu.training.pooling import pretrain_running_mean
from vqa_rmu.training.trainer import use_seed


def test_a_pretrained_cell_averages_the_scores_of_a_head_at_every_length():
    with use_seed(0):
        module, head = QualityNetwork("rmu", 3, 4, 16, has_gelu=False), torch.nn.Linear(4, 1)
        module.init_from_scalar_cell(head, pretrain_running_mean("rmu", 16, 6, 300))
        inputs = torch.randn(6, 200, 3)
    with torch.no_grad():
        scores = head(module.input(inputs))[..., 0]
        for length in (1, 2, 5):
            errors = module(inputs, torch.full((200,), length)) - scores[:length].mean(dim=0)
            assert errors.square().mean().sqrt() < 0.3 * scores.std()
