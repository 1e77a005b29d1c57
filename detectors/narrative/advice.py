"""One or two things to try, chosen by the kind of trouble, the kind of run, and whether there is a way back."""

from __future__ import annotations

from typing import NamedTuple

from ...series import EventKind
from ...series.roles import Role, Roles, is_adversarial
from ..alert import Alert, AlertKind, Diagnosis
from .findings.endings import NeverStarts
from .findings.metrics import CutOff, Declined, NeverMoved, NoGradient, NoSignal, Plunged, Slowed


class WayBack(NamedTuple):
    """Whether a run can return to before its trouble."""

    has_checkpoint: bool  # a whole one from before it
    has_saved: bool  # the log shows any checkpoint at all


_LOWER = "lower the peak learning rate, or clip gradients harder"
# These damage the weights. Their first sentence follows "roll back and", or whatever takes its place.
_DAMAGING: dict[AlertKind, tuple[str, ...]] = {
    "shift": ("skip or reshuffle the data around the jump", f"If it jumps again, {_LOWER}."),
    "divergence": (
        "lower the learning rate",
        "Look for growing attention or output logits: QK-norm and z-loss tame them.",
    ),
    "nonfinite": (_LOWER, "Weights saved after a NaN usually hold it too. In fp16, try bf16."),
    "scale_collapse": ("train in bf16, if the hardware has it", f"In fp16, {_LOWER}."),
    "decline": ("lower the learning rate", "Check what changed there: the data, the schedule, or the evaluation."),
}
_DAMAGING_IN_RL: dict[Role, tuple[str, ...]] = {
    Role.REWARD: (
        "lower the learning rate, or hold the policy closer to its reference",
        "Read a few recent samples: a policy that has collapsed repeats itself.",
    ),
    Role.KL: ("raise the KL coefficient, or lower the learning rate", "Check that sampling and training agree."),
    Role.ENTROPY: ("lower the learning rate", "Adjust the entropy bonus and the clipping range."),
    Role.LENGTH: ("check the reward for a bias towards long or short answers",),
}
_ONE_SIDE_WINS = (
    "slow the side that is winning, with a lower learning rate or fewer updates",
    "If that is the discriminator, try spectral normalisation or a gradient penalty.",
)
_HARMLESS: dict[AlertKind, tuple[str, ...]] = {
    "collapse": ("Check that the labels are not all masked, and that the optimizer is stepping.",),
    "grad_spike": ("Nothing, unless the loss follows. Check that gradient clipping is on.",),
    "optimizer": ("Watch the loss for the next few reports. If it follows, lower the learning rate or Adam's beta2.",),
    "overfit": ("Keep the checkpoint with the best validation loss, and stop early or regularise more.",),
    "plateau": ("Check the learning rate and the labels, and that the model can fit a single batch.",),
    "missing": ("Look at the lines where it stops: many loggers leave out a NaN, or write it as an empty cell.",),
    "slowdown": ("Compare the ranks: one throttled GPU, slow link or busy file system holds back all of them.",),
    "straggler": ("Check that rank's data shard and its node. If the trouble stays with the node, exclude it.",),
    "behind": ("Compare the two runs' settings, and their data order.",),
    "stall": ("Dump each rank's stack (spiketail probe JOBID, or py-spy dump): the one that differs is the cause.",),
    "stuck": ("Cancel it (scancel). With srun --kill-on-bad-exit, one failed task ends the rest.",),
    "deadline": ("Arrange a save just before the limit (sbatch --signal), and queue the next job now.",),
}
_SLOW_PHASE = {
    "comms": "Look for a slow link or one straggling rank: the others wait for it inside the collectives.",
    "data": "Look at the data loader and its file system: add workers, or stage the data on the node.",
}
_BY_CAUSE: dict[EventKind, tuple[str, ...]] = {
    "oom": (
        "On the GPU, lower the micro-batch size or checkpoint activations.",
        "On the host, ask for more memory or use fewer data workers.",
    ),
    "cuda_error": (
        "Run again with CUDA_LAUNCH_BLOCKING=1 to find the kernel. If only one node does it, exclude that node.",
    ),
    "disk_full": ("Free space, or keep fewer checkpoints. A save that was under way is not whole.",),
    "signal": ("Ask the scheduler who sent the signal (sacct -j ID). Running out of host memory is a common cause.",),
}
_SAME_AS: dict[EventKind, AlertKind] = {"overflow": "scale_collapse", "nan": "nonfinite", "diverged": "divergence"}
_WARNINGS = ("grad_spike", "optimizer")  # of damage to come
_BAD_RESUME = "Suspect a bad resume: check that the weights, optimizer state and data order are restored."


def advise(alert: Alert, diagnosis: Diagnosis, roles: Roles, way_back: WayBack, at_a_boundary: bool) -> tuple[str, ...]:
    """At most two sentences. `at_a_boundary` says that the trouble began right after a restart or a save."""
    if not alert.open:
        was_red_spike = alert.kind == "spike" and alert.severity == "critical"
        return (f"It came back by itself. If that becomes frequent, {_LOWER}.",) if was_red_spike else ()
    if alert.kind == "crash":
        return _after_a_crash(alert, diagnosis, roles, way_back)
    still_red = {other.kind for other in diagnosis.alerts if other.open and other.severity == "critical"}
    if alert.kind in _WARNINGS and still_red & {"spike", "collapse", *_DAMAGING}:
        return ()  # what it warned of has happened
    if isinstance(alert.finding, Declined):  # also where it has gone on to a collapse
        return (*[_BAD_RESUME] * at_a_boundary, *_after_damage("decline", alert.metric, roles, way_back))[:2]
    if alert.kind == "collapse" and "nonfinite" in still_red:
        return ("A zero loss with NaN gradients means that the weights are NaN.", _go_back("prefer bf16", way_back))
    if isinstance(alert.finding, Plunged):
        return ("Check the sign of each term of the loss, and that the labels are in the range that it expects.",)
    kind = "divergence" if alert.kind == "spike" and still_red & {"nonfinite", "collapse"} else alert.kind
    if kind != "spike" and kind not in _DAMAGING:
        return _without_damage(alert, roles)
    return (*[_BAD_RESUME] * at_a_boundary, *_after_damage(kind, alert.metric, roles, way_back))[:2]


def _go_back(remedy: str, way_back: WayBack) -> str:
    if way_back.has_checkpoint:
        return f"Roll back, and {remedy}."
    if way_back.has_saved:
        return f"There is no checkpoint from before the trouble. Start again, and {remedy}."
    return f"The log shows no checkpoint. Go back to an earlier one if you have it, or start again, and {remedy}."


def _after_damage(kind: AlertKind, metric: str | None, roles: Roles, way_back: WayBack) -> tuple[str, ...]:
    if kind == "spike":
        action = "roll back" if way_back.has_checkpoint else "start again"
        return (
            "Wait a few more reports: most spikes come back by themselves.",
            f"If it does not, {action} and {_LOWER}.",
        )
    if roles.kind == "rl" and kind in ("shift", "divergence", "decline"):
        remedy, *more = _DAMAGING_IN_RL.get(roles.of(metric), _DAMAGING_IN_RL[Role.REWARD])
    elif kind in ("shift", "divergence") and is_adversarial(metric or ""):
        remedy, *more = _ONE_SIDE_WINS
    else:
        remedy, *more = _DAMAGING[kind]
    if kind == "divergence" and roles.kind == "classifier":
        more = []  # the advice on logits is for transformers
    return _go_back(remedy, way_back), *more


def _without_damage(alert: Alert, roles: Roles) -> tuple[str, ...]:
    finding = alert.finding
    if isinstance(finding, NeverStarts):
        return ("Cancel it, or lift the dependency (scontrol update jobid=ID dependency=).",)
    if isinstance(finding, NoSignal):
        return ("Equal rewards teach nothing. Use harder or easier prompts, a finer reward, or more samples.",)
    if isinstance(finding, NoGradient):
        return ("Check that some weights require gradients, and that nothing detaches the loss. In fp16, try bf16.",)
    if isinstance(finding, CutOff):
        return ("Raise the limit on length, or penalise completions that do not end.",)
    if isinstance(finding, NeverMoved) and finding.lr_is_zero:
        return ("Check the learning rate, and the total steps and warm-up that its schedule was given.",)
    if roles.kind != "rl" and alert.kind == "plateau" and alert.metric != roles.headline:
        return ("Check the evaluation: its labels and preprocessing, and that the model is in evaluation mode.",)
    if roles.kind == "rl" and alert.kind == "plateau":
        return ("Check that the reward varies between samples, and that the policy explores.",)
    if roles.kind == "rl" and alert.kind == "collapse":
        return ("The policy has stopped exploring. Lower the learning rate, or raise the entropy bonus.",)
    phase = _SLOW_PHASE.get(finding.phase or "") if isinstance(finding, Slowed) else None
    return (*filter(None, [phase]), *_HARMLESS.get(alert.kind, ()))


def _after_a_crash(alert: Alert, diagnosis: Diagnosis, roles: Roles, way_back: WayBack) -> tuple[str, ...]:
    cause = diagnosis.root.kind if diagnosis.root else "exit"
    resume = "Resume from the last checkpoint" if way_back.has_checkpoint else "Launch it again"
    if cause in _SAME_AS:
        return _after_damage(_SAME_AS[cause], None, roles, way_back)
    if cause in ("hardware", "node_failure"):
        without = f"without that node (sbatch --exclude={alert.host})" if alert.host else "on other nodes"
        return (f"{resume} {without}, and tell the administrators.",)
    if cause in ("time_limit", "preempted"):
        unless = ", unless the scheduler requeues it" if cause == "preempted" else ""
        return (f"{resume}{unless}.", *["The log shows no checkpoint to resume from."] * (not way_back.has_checkpoint))
    if diagnosis.root and diagnosis.root.victim:
        if alert.rank is None and alert.host is None:
            return (
                "Look for the rank that reported nothing: it died or hung first.",
                "Set TORCH_FR_BUFFER_SIZE to record who is behind.",
            )
        return ("The other ranks only lost contact with it. If it fails on the same node again, exclude that node.",)
    return _BY_CAUSE.get(cause, ())
