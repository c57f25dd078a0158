"""A small transformer that decodes a few tokens. It knows nothing of strideproof."""

import torch
from torch import nn

VOCABULARY, WIDTH, HEADS, LONGEST = 1000, 64, 4, 48


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens, positions, keys, values):
        x = self.embed(tokens)
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        keys[:, :, positions] = k
        values.index_copy_(2, positions, v)
        seen = positions[:, None] >= torch.arange(LONGEST)
        mixed = nn.functional.scaled_dot_product_attention(q, keys, values, seen)
        return self.head(x + mixed.transpose(1, 2).flatten(2))[:, -1]


torch.manual_seed(0)
model = Decoder()
keys, values = torch.zeros(2, 2, HEADS, LONGEST, WIDTH // HEADS)
history = tokens = torch.randint(VOCABULARY, (2, 24))
with torch.inference_mode():
    for _ in range(8):
        positions = torch.arange(history.shape[1] - tokens.shape[1], history.shape[1])
        logits = model(tokens, positions, keys, values)
        counts = torch.zeros_like(logits).scatter_add(1, history, torch.ones(history.shape))
        tokens = (logits - counts).argmax(-1, keepdim=True)
        history = torch.cat([history, tokens], 1)
print(history[:, -8:].tolist())
