"""Blow up a two-layer GPT-2 under the Hugging Face Trainer: SGD, no clipping, and a learning rate that runs away."""

import torch
from toy_data import LENGTH, VOCABULARY, sentences
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed

STEPS = 600


def examples(count: int, seed: int) -> list[dict[str, torch.Tensor]]:
    return [{"input_ids": tokens, "labels": tokens} for tokens in sentences(count, seed)]


torch.set_num_threads(1)
set_seed(0)
model = GPT2LMHeadModel(
    GPT2Config(
        vocab_size=VOCABULARY, n_positions=LENGTH, n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
# Steady for 350 steps, then tenfold every 25.
schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 10 ** (max(step - 350, 0) / 25))
arguments = TrainingArguments(
    output_dir="out",
    max_steps=STEPS,
    per_device_train_batch_size=16,
    per_device_eval_batch_size=64,
    max_grad_norm=float("inf"),
    logging_steps=5,
    logging_nan_inf_filter=False,
    eval_strategy="steps",
    eval_steps=100,
    save_steps=100,
    report_to="none",
    use_cpu=True,
)
Trainer(
    model,
    arguments,
    train_dataset=examples(4800, seed=1),
    eval_dataset=examples(128, seed=2),
    optimizers=(optimizer, schedule),
).train()
