"""A language that a tiny model can learn in seconds: each token allows a few successors."""

import torch

VOCABULARY = 64
LENGTH = 32


def sentences(count: int, seed: int) -> torch.Tensor:
    successors = torch.randint(VOCABULARY, (VOCABULARY, 4), generator=torch.Generator().manual_seed(0))
    chance = torch.Generator().manual_seed(seed)
    tokens = [torch.randint(VOCABULARY, (count,), generator=chance)]
    while len(tokens) < LENGTH:
        tokens.append(successors[tokens[-1], torch.randint(4, (count,), generator=chance)])
    return torch.stack(tokens, dim=1)
