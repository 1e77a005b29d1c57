"""One or two things to try, for each kind of incident and each cause of death."""

from __future__ import annotations

_LOWER = "lower the peak learning rate, or clip gradients harder"

BY_KIND: dict[str, tuple[str, ...]] = {
    "spike": (
        "Wait a few more reports: most spikes come back by themselves.",
        f"If it does not, roll back and {_LOWER}.",
    ),
    "shift": ("Roll back, and skip or reshuffle the data around the jump.", f"If it jumps again, {_LOWER}."),
    "divergence": (
        "Roll back and lower the learning rate.",
        "Look for growing attention or output logits: QK-norm and z-loss tame them.",
    ),
    "nonfinite": (
        "Roll back: weights saved after a NaN usually hold it too.",
        f"In fp16, try bf16. Otherwise {_LOWER}.",
    ),
    "collapse": ("Check that the labels are not all masked, and that the optimizer is stepping.",),
    "grad_spike": ("Nothing, unless the loss follows. Check that gradient clipping is on.",),
    "scale_collapse": (
        "Roll back to a checkpoint with a healthy scale, and train in bf16 if the hardware has it.",
        f"In fp16, {_LOWER}.",
    ),
    "optimizer": ("Watch the loss for the next few reports. If it follows, lower the learning rate or Adam's beta2.",),
    "overfit": ("Keep the checkpoint with the best validation loss, and stop early or regularise more.",),
    "slowdown": ("Compare the ranks: one throttled GPU, slow link or busy file system holds back all of them.",),
    "stall": ("Take a stack dump of each rank (py-spy dump --pid PID): the one that differs is the cause.",),
    "deadline": ("Arrange a save just before the limit (sbatch --signal), and queue the next job now.",),
}

BY_CAUSE: dict[str, tuple[str, ...]] = {
    "oom": (
        "On the GPU, lower the micro-batch size or checkpoint activations.",
        "On the host, ask for more memory or use fewer data workers.",
    ),
    "hardware": ("Exclude the node (sbatch --exclude), tell the administrators, and resume.",),
    "node_failure": ("Resume on other nodes.",),
    "cuda_error": (
        "Run again with CUDA_LAUNCH_BLOCKING=1 to find the kernel. If only one node does it, exclude that node.",
    ),
    "nccl": ("Look for the rank that reported nothing: it died or hung first.", "Resume with NCCL_DEBUG=WARN."),
    "disk_full": ("Free space or keep fewer checkpoints, and check that the last one is whole before resuming.",),
    "overflow": BY_KIND["scale_collapse"],
    "nan": BY_KIND["nonfinite"],
    "time_limit": ("Resubmit from the last checkpoint.",),
    "preempted": ("Resubmit from the last checkpoint, unless the scheduler requeues the job.",),
    "signal": ("Ask the scheduler who sent the signal (sacct -j ID). Running out of host memory is a common cause.",),
}

RECOVERED = "It came back by itself. If that becomes frequent, " + _LOWER + "."
BAD_RESUME = "Suspect a bad resume: check that the weights, optimizer state and data order are restored."
DEAD_GRADIENTS = "A zero loss with NaN gradients means the weights are NaN: roll back, and prefer bf16 to fp16."
SLOW_PHASE = {
    "comms": "Look for a slow link or one straggling rank: the others wait for it inside the collectives.",
    "data": "Look at the data loader and its file system: add workers, or stage the data on the node.",
}
