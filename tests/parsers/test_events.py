import pytest
from parsing import parse, tqdm
from spiketail.series.events import Process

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
        ("[2026-03-01T10:00:00.123] error: *** STEP 8.0 ON n1 FAILED (non-zero exit code) ***", "exit"),
        ("srun: error: gpu07: task 3: Bus error (core dumped)", "signal"),
        ("srun: error: gpu07: task 3: Exited with exit code 137", "signal"),
        ("srun: error: gpu07: task 3: Exited with exit code 130", "cancelled"),
        ("Exit Status:   0", "finished"),
        ("Training Failed with exit code 1", "exit"),
        ("[1]+  Killed                  python train.py", "signal"),
        ("zsh: killed     python train.py", "signal"),
        ("Abort trap: 6", "signal"),
        ("Illegal instruction (core dumped)", "signal"),
        ("RuntimeError: DataLoader worker (pid 5) is killed by signal: Killed.", "signal"),
        ("[rank: 1] Child process with PID 7 terminated with code -9. Forcefully terminating all others", "signal"),
        ("torch.multiprocessing.spawn.ProcessExitedException: process 1 terminated with signal SIGSEGV", "signal"),
        ("F0301 10:00:00.1 7 blob.cpp:9] Check failed: error == cudaSuccess (2 vs. 0)  out of memory", "oom"),
        ("*** Check failure stack trace: ***", "signal"),
        ("libc++abi: terminating due to uncaught exception of type std::bad_cast", "signal"),
        ("Out of memory error on GPU 0. Cannot allocate 1.5GB memory on GPU 0", "oom"),
        ("RuntimeError: MPS backend out of memory (MPS allocated: 9 GB)", "oom"),
        ("libc++abi: terminating due to uncaught exception: kIOGPUCommandBufferCallbackErrorOutOfMemory", "oom"),
        ("RuntimeError: [metal::malloc] Attempting to allocate 9 bytes which is greater than the maximum", "oom"),
        ("RuntimeError: NPU out of memory. Tried to allocate 2.00 GiB (NPU 0)", "oom"),
        ("torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB.", "oom"),
        ("Callback: Queue 0x7e aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES: no memory", "oom"),
        ("RuntimeError: Native API failed. Native API returns: 39 (UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)", "oom"),
        ("ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.", "oom"),
        ("cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 1,024 bytes", "oom"),
        ("RuntimeError: DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes.", "oom"),
        ("RuntimeError: PytorchStreamWriter failed writing file data/1: file write failed", "disk_full"),
        ("Callback: Queue 0x7e aborting with error : HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION", "cuda_error"),
        ("RuntimeError: NPU function error: HBM MULTI BIT ECC ERROR", "hardware"),
        ("Some HCCL operations have failed or timed out.", "nccl"),
        ("EI0002: The wait execution of the Notify register times out.", "nccl"),
        ("Terminating process because the JAX distributed service detected fatal errors.", "nccl"),
        ("INFO: Found overflow. Skip step", "overflow"),
        ("2026-03-01 10:00:00 (trainer:70) WARNING: The grad norm is inf. Skipping updating the model.", "overflow"),
        ("Found inf or nan, current scale is: 1024.0, decrease to: 1024.0*0.5", "overflow"),
        ("Divergence threshold reached: val_loss = 9.0 > 5.0. Signaling Trainer to stop.", "diverged"),
        ("Time limit reached. Elapsed time is 0:10:00. Signaling Trainer to stop.", "time_limit"),
        ("`Trainer.fit` stopped: No training batches.", "out_of_data"),
        ("^CKeyboardInterrupt", "cancelled"),
        ("ray.exceptions.RayTaskError(KeyError): ray::Worker.run()", "error"),
        ("\x1b[1;35mValueError\x1b[0m: \x1b[35mbad\x1b[0m", "error"),
        ("Training completes in 17m 2s", "finished"),
        ("Job finished with exit code 1", "exit"),
        ("Job finished at Tue Mar 3 10:00:01 2026 with code 2", "exit"),
        ("trainer-1 exited with code 137", "signal"),
        ("make: *** [Makefile:12: train] Error 2", "exit"),
        ("Command terminated by signal 9", "signal"),
        ("JobState=TIMEOUT Reason=TimeLimit", "time_limit"),
        ("thread 'main' panicked at src/main.rs:4:5:", "signal"),
        ("loading checkpoint from /ck at iteration 20", "resume"),
        ("Resuming from /scratch/no-decay/last.pt", "resume"),
        ("Saved checkpoint to /cache/config-3/last.pt", "checkpoint"),
        ("Pretraining complete", "finished"),
        ("All epochs completed.", "finished"),
        ("Reached max steps (2000). Stopping training.", "finished"),
        ("학습 완료", "finished"),
        ("Entrenamiento completado", "finished"),
        ("Job finished at Mon Jan 4", "done"),
        ("Training took 3h 2m", "done"),
        ("Patience exceeded, stopping training", "early_stop"),
        ("Process finished with exit code 0", "finished"),
        ("Process finished with exit code 137 (interrupted by signal 9: SIGKILL)", "signal"),
        ("Process finished with exit code -1073741819 (0xC0000005)", "exit"),
        ("已杀死", "signal"),
        ("Received signal 15, saving a checkpoint and exiting", "signal"),
        ("Requeued SLURM job: 123", "time_limit"),
        ("Training stopped by user", "cancelled"),
        ("Loss exploded, stopping training", "diverged"),
        ("RuntimeError: [enforce fail at inline_container.cc:424] . unexpected pos 1 vs 2", "disk_full"),
        ("OSError: [WinError 1455] The paging file is too small", "oom"),
        ("training ResNet18 finished", "finished"),
        ("Finished staging the checkpoint in 1.25 seconds.", "checkpoint"),
        ("Writing model shards: 100%|##########| 1/1 [00:00<00:00, 182.44it/s]", "checkpoint"),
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
        "Early stopping at step 3 due to reaching max kl: 0.02",
        "Time limit reached in episode 5",
        "Requeue the job if the node is preempted: the job was preempted before",
        "Killed 2 idle loader workers",
        "Set the flag to avoid a segmentation fault",
        "ffmpeg exited with exit code 1",
        'Exception in thread "main" java.lang.Foo',
        "terminate_on_nan: stop if loss is nan",
        "NCCL watchdog timeout set to 600 s",
        "Retrying (Retry(total=2, connect=None)) after connection broken",
        "LoRA rank 8 on node12",
        "local rank 3 on node12",
        "rank 3 on cuda:3",
        "the matrix has rank 3 of 8",
        "rank=3",
        "Training step finished",
        "Resuming from scratch",
        "Saved the model config to out/config.json",
        "Reached max steps in this episode",
        "val_acc did not improve for 3 epochs",
        "Training diverged earlier, so the rate is lower",
        "hostname: n1",
        '  File "run.py", line 9, in train',
    ],
)
def test_harmless_look_alikes(line):
    assert parse(f"{line}\n").events == []


REPORTS = "step 1 loss 2.5\nstep 2 loss 2.25\n"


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


def only_event(line):
    (event,) = parse(f"{line}\n").events
    return event


def test_lines_that_differ_only_in_a_number_are_each_read_by_it():
    text = "".join(f"Process exits with return code = {code}\n" for code in (0, 1, -9, 130, 0))
    assert [(event.kind, event.process.status) for event in parse(text).events] == [
        ("exit", 1),
        ("signal", -9),
        ("cancelled", -2),
    ]


@pytest.mark.parametrize(
    "line, rank, host, process",
    [
        ("[rank13]: ValueError: bad", 13, None, {}),
        ("[rank1]:ValueError: bad", None, None, {"local_rank": 1}),
        ("[default1]:[rank13]: ValueError: bad", 13, None, {"local_rank": 1}),
        ("[n7:1]:ValueError: bad", None, "n7", {"local_rank": 1}),
        ("[1,13]<stderr>:ValueError: bad", 13, None, {}),
        (" 3: ValueError: bad", None, None, {"tasks": (3,)}),
        ("n7: ValueError: bad", None, "n7", {}),
        ("(Worker pid=7, ip=10.0.0.9) ValueError: bad", None, "10.0.0.9", {"pid": 7}),
        (tqdm(3, 9) + "[rank13]: Traceback (most recent call last):", 13, None, {}),
        ("RuntimeError: Rank 3, node n1, device 3: bad", 3, "n1", {}),
        ("[E ProcessGroupNCCL.cpp:4] [Rank 2] Watchdog caught collective operation timeout", 2, None, {}),
        ("[rank13]:[E301 10:00:00.1 X.cpp:4] [PG ID 2 PG GUID 5 Rank 1] NCCL operations have failed", 13, None, {}),
        ("slurmstepd-n3: error: *** JOB 7 ON n3 CANCELLED AT 2026-03-01T10:00:00 ***", None, "n3", {}),
        ("srun: error: n1: tasks 0-2,7: Terminated", None, "n1", {"tasks": (0, 1, 2, 7), "status": -15}),
        ("rank 3/8 on node12 pid 4711", 3, "node12", {"world_size": 8, "pid": 4711}),
        ("[init] host=node7 rank=2 local_rank=0 world_size=4", 2, "node7", {"world_size": 4}),
        ("Hello from rank 3 of 8 on gpu-a.cluster-1", 3, "gpu-a.cluster-1", {"world_size": 8}),
        ("Initializing distributed: GLOBAL_RANK: 1, MEMBER: 2/4", 1, None, {"world_size": 4}),
        (
            "[rank5]:[E301 10:00:00.1 X.cpp:4] [PG ID 0 PG GUID 3 Rank 5] failure detected by watchdog. "
            "PG status: last enqueued work: 9, last completed work: 8",
            5,
            None,
            {"enqueued": 9, "completed": 8, "group": "3"},
        ),
    ],
)
def test_which_process_a_line_tells_of(line, rank, host, process):
    event = only_event(line)
    assert (event.rank, event.host, event.process) == (rank, host, Process(**process))


def test_a_list_of_tasks_is_bounded():
    assert len(only_event("srun: error: n1: tasks 0-999999,0-999999: Killed").process.tasks) == 16_384


@pytest.mark.parametrize(
    "line, flags",
    [
        ("Traceback (most recent call last):", ""),
        ("[rank1]: Traceback (most recent call last):", "fatal"),
        ("[rank1]:Traceback (most recent call last):", ""),
        ("[rank1]: ValueError: bad", ""),
        ("[rank1]: Exception ignored in: <function f>", "caught"),
        ("2026-03-01 10:00:00 WARNING FileNotFoundError: ldconfig", "caught"),
        ("2026-03-01 10:00:00 ERROR FileNotFoundError: ldconfig", ""),
        ("2026-03-01 10:00:00 WARNING Saving checkpoint", ""),
        ("2026-03-01 10:00:00 WARNING Detected 1 oom_kill event", "fatal"),
        ("Received 15 death signal", "fatal polite"),
        ("Received 1 death signal", "fatal"),
        ("RuntimeError: Connection reset by peer", "victim"),
        ("Loss is nan, stopping training", "fatal"),
        ("Loss is nan, skipping the update", ""),
    ],
)
def test_what_the_wording_says_of_an_error(line, flags):
    event = only_event(line)
    assert [name for name in ("fatal", "caught", "polite", "victim") if getattr(event, name)] == flags.split()


@pytest.mark.parametrize(
    "line, stage",
    [
        ("Saving checkpoint to a.pt", "begun"),
        ("Saved checkpoint to a.pt", "done"),
        ("Finished saving the checkpoint in 1.2 seconds", "done"),
        ("Model weights saved in out/model.bin", "part_written"),
        ("Writing model shards:   0%|          | 0/1 [00:00<?, ?it/s]", "begun"),
        ("Writing model shards: 100%|##########| 1/1 [00:00<00:00, 9.44it/s]", "part_written"),
        ("Saved 50%|50% mix checkpoint to a.pt", "done"),
        ("saving checkpoint at iteration 5 to /ck in torch_dist format", "background"),
    ],
)
def test_how_far_a_save_has_got(line, stage):
    assert only_event(line).stage == stage


ENDINGS = {
    "early_stop": [
        "Early stopping triggered after 5 epochs (patience=3)",
        "Early stopping @ epoch 5",
        "Early stopping... at 31 epochs",
        "EARLY STOP epoch 5",
        "Early stopping, best epoch is 3",
        "Early stopping counter reached 5, stopping training",
        "Validation loss has not improved in 5 epochs, stopping.",
        "Training stopped at epoch 5 due to lack of improvement",
        "Early stopping: val loss did not improve in 5 epochs",
        "Stopping at epoch 5",
        "Ran out of patience",
        "No improvement in 5 epochs, stop.",
        "Environment solved in 120 episodes!",
        "触发早停，结束训练",
        "连续10轮未提升，提前停止",
        "조기 종료",
    ],
    "finished": [
        "Training complete. The best model will be kept.",
        "Training and evaluation completed.",
        "Model trained successfully",
        "Learning finished!",
        "All 20 epochs completed",
        "=== 训练与评估完成 ===",
        "学習が完了しました",
        "Eğitim tamamlandı.",
    ],
    "done": ["Done! Best acc 0.5", "Pipeline completed successfully", "Final model saved to out/last.pt"],
    "cancelled": ["Training interrupted. Saving the model", "训练被用户中断"],
    "error": [
        "Error during training: the shard is empty",
        "训练过程中发生错误: the shard is empty",
        "python: can't open file 'fit.py'",
        "fit.py: error: unrecognized arguments: --fast",
        "Tiny training script: error: the following arguments are required: --data",
    ],
    None: [
        "Early stopping patience 3/5",
        "Early stopping: val loss did not improve (3/5)",
        "Patience exhausted, lowering the rate",
        "Early stopping triggered: False",
        "No improvement. Early stopping in 3 epochs",
        "Early stopping will be triggered at epoch 9",
        "Training is complete when the loss is flat",
        "早停计数: 3/10",
        "如果没有提升将提前停止",
        "第5轮训练完成",
        "Training error: 0.25",
        "Loss is NaN-safe now",
    ],
}


@pytest.mark.parametrize("line, kind", [(line, kind) for kind, lines in ENDINGS.items() for line in lines])
def test_home_made_endings(line, kind):
    assert parse(line + "\n").kinds == ([kind] if kind else [])


@pytest.mark.parametrize(
    "line, caught",
    [
        ("2026-03-01 10:00:00,123 - ERROR - the reader gave up on its shard", [True]),
        ("CRITICAL:root:the reader gave up on its shard", [True]),
        ("2026-03-01 10:00:00,123 - ERROR - ==========", []),
        ("2026-03-01 10:00:00,123 - INFO - the reader saw no ERROR", []),
    ],
)
def test_a_line_that_is_logged_as_an_error_is_a_handled_one(line, caught):
    assert [event.caught for event in parse(line + "\n").events] == caught


def test_a_loggers_name_in_the_bracket_of_the_time_is_passed_over():
    assert parse("[03/01 10:00:00 d2.engine.hooks]: Total training time: 1:02:03\n").kinds == ["done"]


@pytest.mark.parametrize(
    "line, host",
    [
        ("node34: ValueError: bad shard", "node34"),
        ("node12: node34: ValueError: bad shard", "node34"),
        ("node12: srun: error: gpu07: task 3: Out Of Memory", "gpu07"),
    ],
)
def test_the_host_is_the_one_named_nearest_to_the_message(line, host):
    assert [event.host for event in parse(line + "\n").events] == [host]


@pytest.mark.parametrize(
    "line, text",
    [
        ("node 7 job 81 2026-03-01 10:00:00 ValueError: bad shard", "ValueError: bad shard"),
        ("worker: 2026-03-01 10:00:00 ValueError: bad shard", "ValueError: bad shard"),
        ("2026-03-01 10:00:00 ValueError: epoch is past WARNING", "ValueError: epoch is past WARNING"),
        ("2026-03-01 10:00:00 2026-03-01 10:00:01 ValueError: bad shard", "ValueError: bad shard"),
        ("2026-03-01 10:00:00 INFO ValueError: unknown level DEBUG", "ValueError: unknown level DEBUG"),
        ("ValueError: the bound is 1.#INF", "ValueError: the bound is  inf"),
        (tqdm(1, 2, "Writing model shards"), "Writing model shards:"),
    ],
)
def test_an_events_text_is_its_message_alone(line, text):
    assert [event.text for event in parse(line + "\n").events] == [text]


def test_a_full_stop_is_no_part_of_a_checkpoints_path():
    assert [event.checkpoint for event in parse("Saved checkpoint to out/last.pt.\n").events] == ["out/last.pt"]


def test_a_secret_in_a_checkpoints_path_is_masked():
    [event] = parse("Saved checkpoint to https://me:hunter2pass@store.example/last.pt\n").events
    assert event.checkpoint == "https://me:***@store.example/last.pt"


@pytest.mark.parametrize("group, rank", [("0", 3), ("5", None)])
def test_a_rank_within_the_default_group_is_the_global_one(group, rank):
    line = f"[PG ID {group} PG GUID {group} Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)\n"
    assert [event.rank for event in parse(line).events] == [rank]
