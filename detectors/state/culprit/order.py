"""The order in which the kinds of evidence count."""

from __future__ import annotations

from ..causes import Depth, Ranked
from ..outcome import Culprit
from .absence import behind, left_quietly, lost_by_peers, named_by_peers, named_host, silent, silent_node
from .case import VICTIMS, Case
from .own_faults import failed_alone, first_to_exit, killed, own_faults


def find_culprit(case: Case, root: Ranked | None) -> Culprit | None:
    """By the order of evidence: a dead node, a rank's own fault, the word of its peers, and then its silence."""
    if root is None:
        return behind(case)
    if root.depth == Depth.STOP:
        return named_host(case, [root.event], "Slurm reports that the node failed")
    if root.event.kind == "disk_full":
        return None  # the file system is shared, so whichever rank writes next meets it
    if own := own_faults(case):
        found = failed_alone(case, own)
        return (killed(case, found.host) or found) if found and found.rank is None else found
    if root.depth in VICTIMS:
        left = left_quietly(case) if root.depth == Depth.LOST_PEER and not case.has_doubtful_victim else None
        return named_by_peers(case, root) or behind(case) or left or _unheard(case)
    if root.depth == Depth.OWN_SIGNAL and (found := killed(case, None)):
        return found
    if root.failure.copies > 1 or root.event.kind == "nan" or not case.stepped:
        return None  # several ranks met this error, or all of them would have
    if found := first_to_exit(case, root):
        return found
    # The error has no label. A silent rank printed it only if no other has left without a complaint.
    return _unheard(case) if case.victims and not case.of_no_victim(Depth.ABORT, Depth.EXIT) else None


def _unheard(case: Case) -> Culprit | None:
    """Silence is the weakest evidence, so any other rank that may have failed by itself outweighs it."""
    if case.has_doubtful_victim or case.of_no_victim(Depth.TRACEBACK):
        return None
    if case.unexplained_exits and not case.timed_out:
        return None
    return silent(case) or lost_by_peers(case) or silent_node(case)
