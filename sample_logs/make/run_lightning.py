"""Train a tiny next-token model under Lightning until early stopping ends it."""

import lightning
import torch
from lightning.pytorch.callbacks import EarlyStopping, TQDMProgressBar
from torch.utils.data import DataLoader
from toy_data import VOCABULARY, sentences


class NextToken(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Embedding(VOCABULARY, 32), torch.nn.GELU(), torch.nn.Linear(32, VOCABULARY)
        )

    def loss(self, tokens: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(self.layers(tokens[:, :-1]).transpose(1, 2), tokens[:, 1:])

    def training_step(self, tokens: torch.Tensor) -> torch.Tensor:
        loss = self.loss(tokens)
        self.log("train_loss", loss, prog_bar=True)
        return loss

    def validation_step(self, tokens: torch.Tensor) -> None:
        self.log("val_loss", self.loss(tokens), prog_bar=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), lr=0.01)


torch.set_num_threads(1)
lightning.seed_everything(0)
callbacks = [TQDMProgressBar(), EarlyStopping("val_loss", min_delta=0.01, patience=3, verbose=True)]
trainer = lightning.Trainer(
    max_epochs=50, accelerator="cpu", logger=False, enable_checkpointing=False, callbacks=callbacks
)
trainer.fit(NextToken(), DataLoader(sentences(640, seed=1), 32), DataLoader(sentences(64, seed=2), 64))
