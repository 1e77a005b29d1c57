import pytest
from parsing import parse, tqdm
from spiketail.detectors import Detectors
from spiketail.detectors.state.outcome import Liveness
from spiketail.parsers import Parser

SLURM = "slurmstepd: error: *** JOB 81 ON gpu07 CANCELLED AT 2026-03-01T10:00:00"


@pytest.mark.parametrize(
    "line, kind",
    [
        (f"{SLURM} DUE TO TIME LIMIT ***", "time_limit"),
        (f"{SLURM} DUE TO PREEMPTION ***", "preempted"),
        (f"{SLURM} DUE TO JOB REQUEUE ***", "preempted"),
        (f"{SLURM} DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***", "node_failure"),
        (f"{SLURM} DUE TO TASK FAILURE ***", "exit"),
        (f"{SLURM} ***", "cancelled"),
        (
            f"[2026-03-01T10:00:00.001] {SLURM} DUE to SIGNAL Terminated ***",
            "cancelled",
        ),
        (
            "slurmstepd: error: Detected 2 oom_kill events in StepId=81.0.",
            "oom",
        ),
        ("srun: error: gpu07: task 3: Out Of Memory", "oom"),
        ("srun: error: gpu07: task 3: Exited with exit code 1", "exit"),
        ("TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.", "oom"),
        ("=>> PBS: job killed: walltime 3610 exceeded limit 3600", "time_limit"),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.", "oom"),
        ("RuntimeError: CUDA error: out of memory", "oom"),
        ("jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while allocating", "oom"),
        ("RuntimeError: CUDA error: device-side assert triggered", "cuda_error"),
        ("RuntimeError: CUDA error: uncorrectable ECC error encountered", "hardware"),
        ("[Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)", "nccl"),
        ("OSError: [Errno 28] No space left on device", "disk_full"),
        ("run.sh: line 9: 4242 Killed                  python train.py", "signal"),
        ("Segmentation fault (core dumped)", "signal"),
        ("KeyboardInterrupt", "cancelled"),
        ("my.pkg.DataError: shard 3 is empty", "error"),
        ("AssertionError", "error"),
        ("Loss is nan, stopping training", "nan"),
        ("tensor([[nan, nan],", "nan"),
        ("Epoch 12: early stopping", "early_stop"),
        ("Resuming from checkpoint out/checkpoint-500", "resume"),
        ("Training finished!", "finished"),
        ("Training completed. Best loss 1.5 at epoch 3", "finished"),
        ("Job State : COMPLETED", "finished"),
        ("Exit Status:   -29 (Job failed due to exceeding walltime)", "time_limit"),
        ("Exit Status:   271", "exit"),
        ("State      : TIMEOUT", "time_limit"),
        ("Reason:  Evicted", "preempted"),
        ("srun: error: gpu07: tasks 0,2: Out Of Memory", "oom"),
        ("numpy._core._exceptions._ArrayMemoryError: Unable to allocate 9 GiB", "oom"),
        ("RuntimeError: cuda runtime error (2) : out of memory", "oom"),
        ("ORTE has lost communication with a remote daemon.", "node_failure"),
        ("MPI_ABORT was invoked on rank 0", "exit"),
        ("gpu07: rank 3 died from signal 15", "signal"),
        ("User defined signal 2", "signal"),
        ("terminate called after throwing an instance of 'std::runtime_error'", "signal"),
        ("Received Signals.SIGINT death signal, shutting down workers", "cancelled"),
        ("10.0.0.7: ValueError: bad", "error"),
        ("trainer-1  | ValueError: bad", "error"),
        ("[2026-03-01 10:00:00] ValueError: bad", "error"),
        ("No improvement for 5 epochs, stopping.", "early_stop"),
        ("out/epoch_3.pth saved", "checkpoint"),
    ],
)
def test_events(line, kind):
    assert parse(f"hello\n{line}\n").kinds == [kind]


@pytest.mark.parametrize(
    "line",
    [
        "nvcc -Wno-strict-overflow -c kernel.cu",
        "RuntimeWarning: overflow encountered in exp",
        "No Grad overflow for 100 iterations",
        "EarlyStopping counter: 2 out of 7",
        "early_stopping: True",
        "restart : False",
        '  File "trainer.py", line 9, in resume_from_checkpoint',
        "Checkpoints will be saved to out/",
        "No valid checkpoint found to resume",
        "export NCCL_ASYNC_ERROR_HANDLING=1",
        '    raise RuntimeError("CUDA out of memory")',
        '    print("Training finished")',
        "    except KeyboardInterrupt:",
        "RuntimeWarning: expected cuda:0",
        "Process 12 exits with return code = 0",
        "Finished training epoch 3",
        "Epoch 3 training complete",
        "Instantiating callback <lightning.pytorch.callbacks.EarlyStopping>",
        "NCCL timeout set to 1800",
        "No improvement for 2 epochs (early stopping at 10)",
        "CUDA out of memory, skipping this batch",
        "2026-03-01 10:00:00 WARNING FileNotFoundError: ldconfig",
    ],
)
def test_harmless_look_alikes(line):
    assert parse(f"{line}\n").events == []


TRACEBACK = 'Traceback (most recent call last):\n  File "run.py", line 9\n'
IGNORED = f"Exception ignored in: <function Loader.__del__>\n{TRACEBACK}AttributeError: pool\n"
REPORTS = "step 1 loss 2.5\nstep 2 loss 2.25\n"


@pytest.mark.parametrize(
    "text, state",
    [
        (f"{REPORTS}Training finished\n{IGNORED}", "finished"),
        (f"{REPORTS}{IGNORED}{TRACEBACK}ValueError: bad\n", "failed"),
        (f"{REPORTS}{TRACEBACK}OSError: [Errno 16] Device or resource busy: '.nfs0042'\n", "running"),
        (f"{REPORTS}RuntimeError: nan loss encountered\n", "failed"),
        (f"{REPORTS}Done!\n", "finished"),
        ("Downloading\nDone!\n", "running"),
        ("".join(f"epoch {e} loss 2.{e}5\nTraining done, validating\n" for e in (1, 2, 3)), "running"),
    ],
)
def test_how_a_log_ends(text, state):
    parser, detectors = Parser(), Detectors()
    for batch in (batches := parser.feed(text.encode()) + parser.finish()):
        detectors.feed(batch)
    assert detectors.diagnose(Liveness(), batches[-1].facts).state == state


@pytest.mark.parametrize("line", ["Total iterations: 900", "Training for 900 iterations", "Config param steps: 900"])
def test_declared_totals(line):
    assert parse(f"{line}\n{REPORTS}").facts.total_steps == 900


def test_an_event_glued_to_a_bar_keeps_its_line_step_and_host():
    text = "hello\n" + tqdm(3, 9, postfix="loss=2.5") + tqdm(4, 9, postfix="loss=2.25") + f"{SLURM} ***\n"
    (event,) = parse(text).events
    assert (event.kind, event.line, event.step, event.host, event.fatal) == ("cancelled", 2, 4, "gpu07", True)


def test_each_occurrence_has_its_own_rank_step_and_path():
    first, second = parse("[rank2]: ValueError: bad\n[rank13]: ValueError: bad\n").events
    assert (first.rank, second.rank, first.text) == (2, 13, "ValueError: bad")
    saves = parse("".join(f"Saving model checkpoint to out/checkpoint-{step}\n" for step in (50, 100))).events
    assert [(save.step, save.checkpoint) for save in saves] == [(50, "out/checkpoint-50"), (100, "out/checkpoint-100")]
