"""The classifier of series names."""

import itertools

import pytest
from spiketail.series import InputError, Summary
from spiketail.series.roles import (
    Overrides,
    Role,
    classify,
    counts_tokens,
    is_measure,
    load_overrides,
    ranked,
    worth_a_chart,
)

# Each run's names, as "name=role", with a star on those that are watched. The first is its headline.
RUNS = {
    "language model": "*loss=loss *val_loss=val_loss *grad_norm=grad_norm *z_loss=loss_term ppl=other val_ppl=val_loss"
    " tokens/s=speed max_mem=memory timing_s/reward=timer time/batch=counter consumed_samples=counter lr=other",
    "fine-tuning": "*loss=loss entropy=other kl=other *mean_token_accuracy=result *eval_bleu=result eval_gen_len=other",
    "preferences": "*loss=loss rewards/chosen=other rewards/rejected=other rewards/margins=other"
    " *rewards/accuracies=result reject_reward=other",
    "classifier": "*loss=loss *val_acc=result test_acc=result val_acc5=result val_precision=result best_acc=other"
    " val_acc_class_3=result *acc=result loss_std=other",
    "detector": "*box_loss=loss *cls_loss=loss *val/box_loss=val_loss *mAP50=result mAP_s=result *aux_loss=loss_term",
    "a cross-entropy with no total": "*CE=loss *val_CE=val_loss pole=other *acc=result",
    "an actor and its critic": "*ploss=policy_loss *v_loss=loss_term",
    "perplexity only": "*ppl=loss *val_bpb=val_loss",
    "GAN": "*Loss_D=loss_term *Loss_G=loss_term *errG=loss_term D(x)=other *FID=result",
    "old YOLO": "*loss=loss GIoU=other obj=other cls=other *mAP50=result",
    "YOLO with no total": "*box=loss *obj=loss *cls=loss *mIoU=result",
    "meant to fall": "*loss=loss domain_acc=other forget_acc=other attack_success_rate=other *retain_acc=result",
    "GAN with an accuracy": "*d_loss=loss_term *g_loss=loss_term acc=other *val_acc=result *psnr=result",
    "one generator": "*loss=loss *gen_loss=loss_term *acc=result",
    "VAE": "*loss=loss *recon_loss=loss_term *kl_loss=loss_term kl_weight=other",
    "private training": "*loss=loss epsilon=other return_code=other data_error=other",
    "autoencoder": "*loss=loss explained_variance=other grad_clip_fraction=other RL=other annual_return=other",
    "reward model": "*loss=loss *reward_acc=result reward_gap=other chosen_reward=other",
    "TRL's reward model": "*loss=loss *accuracy=result margin=other mean_reward=other eval_mean_reward=other",
    "RL with an accuracy": "*mean_reward=reward *loss=policy_loss *accuracy=result safety_margin=other",
    "scored": "*loss=loss *score=result early_stop_score=other",
    "TRL": "*reward=reward rewards/format/mean=reward rewards/format/std=other *loss=policy_loss *kl=kl"
    " *entropy=entropy eval_entropy=entropy *completions/mean_length=length completions/max_length=other"
    " *completions/clipped_ratio=cut_off_share *frac_reward_zero_std=tied_share *reward_std=reward_spread",
    "verl": "*critic/score/mean=reward critic/rewards/mean=reward critic/score/max=other critic/returns/mean=other"
    " *actor/pg_loss=policy_loss *actor/kl_loss=kl actor/ppo_kl=kl *actor/entropy_loss=entropy"
    " *critic/vf_loss=loss_term *critic/grad_norm=grad_norm *response_length/mean=length"
    " *val-core/gsm8k/acc/mean@1=result",
    "OpenRLHF": "*reward=reward return=reward *cri_loss=loss_term *gen_len=length *group_reward_std=reward_spread",
    "Stable-Baselines3": "*ep_rew_mean=reward *eval/mean_reward=reward ep_len_mean=length *approx_kl=kl fps=speed",
    "CleanRL": "*charts/episodic_return=reward *losses/value_loss=loss_term losses/clipfrac=other charts/SPS=speed",
    "Spinning Up": "*AverageEpRet=reward StdEpRet=other *LossPi=policy_loss *LossV=loss_term",
    "home-made DQN": "*avg_score=reward eps=other *loss=policy_loss td_error=other",
    "episodes": "*episode/score=reward *loss=policy_loss",
    "parts of a reward only": "*rewards/format=reward *rewards/correct=reward rewards/brevity_bonus=reward",
    "no reward": "*loss=policy_loss *policy_loss=policy_loss *value_loss=loss_term",
}


def summary(low=0.0, high=1.0, count=10):
    return Summary(count, (0, low), (9, high), low, high, 0)


@pytest.mark.parametrize("run", RUNS)
def test_roles_headline_and_what_is_watched(run):
    entries = [entry.partition("=") for entry in RUNS[run].split()]
    expected = {name.lstrip("*"): role for name, _, role in entries}
    roles = classify(expected)
    assert {name: roles.of(name).value for name in expected} == expected
    assert set(roles.watched) == {name[1:] for name, _, _ in entries if name[0] == "*"}
    assert roles.headline == roles.watched[0] == next(iter(expected))


@pytest.mark.parametrize(
    ("names", "kind", "headline", "best"),
    [
        ("loss lr", "supervised", "loss", None),
        ("loss val_loss acc", "classifier", "loss", "val_loss"),
        ("loss val_loss val_f1 val_acc", "classifier", "loss", "val_acc"),
        ("train/box_loss val/box_loss metrics/mAP50(B)", "classifier", "train/box_loss", "metrics/mAP50(B)"),
        ("loss train_mAP", "classifier", "loss", None),
        ("val_loss val_acc", "classifier", "val_loss", "val_acc"),
        ("loss val_loss reward", "rl", "reward", "reward"),
        ("loss policy_loss eval/win_rate", "rl", "eval/win_rate", "eval/win_rate"),
        ("lr tokens temperature", "unknown", None, None),
    ],
)
def test_the_kind_of_run_and_the_metric_that_chooses_a_checkpoint(names, kind, headline, best):
    roles = classify(names.split())
    assert (roles.kind, roles.headline, roles.best_metric) == (kind, headline, best)


def test_directions():
    up, down = "val_acc val_dice_coef PSNR tokens_per_sec", "loss val_wer top1_err val_mae val_error FID step_time"
    roles = classify([*up.split(), *down.split(), "lr"])
    assert [roles.good(name) for name in [*up.split(), *down.split(), "lr"]] == [1] * 4 + [-1] * 7 + [0]
    assert [classify(["loss", "reward", "kl_loss"]).good(name) for name in ("loss", "reward", "kl_loss")] == [0, 1, 0]


def test_layers_echoes_and_exported_names():
    roles = classify(["loss", "grad_norm/layers.3", "loss (epoch so far)", "run_kl - val/acc", "timing/comms"])
    assert [role.value for role in map(roles.of, sorted(roles.roles))] == ["layer", "loss", "echo", "result", "phase"]


@pytest.mark.parametrize("run", ["cls_loss loss kl score reward val_f1 val_acc", "loss mean_reward accuracy margin"])
def test_a_series_that_is_watched_in_the_end_was_a_candidate_from_its_first_point(run):
    names = run.split()
    final = classify(names)
    for count in range(1, 4):
        for early in itertools.combinations(names, count):
            assert {(name, final.of(name)) for name in early if name in final.watched} <= classify(early).candidates


def test_thousands_of_series_leave_few_to_watch():
    roles = classify(["loss", *(f"task{n}_loss" for n in range(2000)), *(f"val_task{n}_acc" for n in range(2000))])
    assert len(roles.watched) == 1 + 8 + 2


def test_users_overrule_roles_and_the_headline():
    table = {"td_*": "loss", "rank": {"role": "result", "good": "down"}, "val_acc": "other", "gold": "reward"}
    overrides = load_overrides({"roles": table})
    roles = classify(["td_error", "rank", "val_acc"], overrides)
    assert (roles.watched, roles.good("td_error"), roles.good("rank")) == (("td_error", "rank"), -1, -1)
    assert classify(["loss", "reward", "gold"], overrides).watched == ("gold", "reward", "loss")
    roles = classify(["loss", "eval/runtime", "eval/f1", "eval/acc"], Overrides(headline="eval/[fr]*"))
    assert (roles.watched, roles.best_metric) == (("eval/f1", "loss", "eval/acc"), "eval/f1")
    assert classify(["loss", "kl"], Overrides(headline="kl")).of("kl") is Role.RESULT
    assert classify(["loss", "x[0]"], Overrides(headline="x[0]")).headline == "x[0]"
    assert classify(["loss"], Overrides(headline="absent")).headline == "loss"


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"elo": "result"}, "'elo' is unknown; use headline, or put it under"),
        ({"headline": 3}, "headline must be a name"),
        ({"roles": ["elo"]}, "roles must be a table"),
        ({"roles": {"elo": "score"}}, "role 'score' is unknown; use one of loss, reward"),
        ({"roles": {"elo": ["result"]}}, "is unknown"),
        ({"roles": {"eval": {"elo": "result"}}}, "quote a name that has a dot"),
        ({"roles": {"elo": {"role": "result", "good": ["up"]}}}, 'good must be "up" or "down"'),
    ],
)
def test_mistakes_in_the_settings(table, complaint):
    with pytest.raises(InputError, match=complaint):
        load_overrides(table)


def test_the_order_follows_the_kind_of_run():
    def order(names, first=(), **special):
        series = {name: special.get(name, summary()) for name in names.split()}
        return " ".join(ranked(classify(series), series, first))

    assert order("tokens loss lr kl timing/data entropy reward") == "reward entropy kl loss lr tokens"
    assert order("mem acc lr val_acc cls_loss loss", ["mem", "gone"]) == "loss mem val_acc lr acc cls_loss"
    constant, once = summary(1, 1), summary(1, 1, count=1)
    assert order("lr wd val_acc mem loss", lr=constant, wd=once, val_acc=once) == "loss val_acc mem lr wd"


def test_what_deserves_a_chart():
    roles = classify(["loss", "step_time", "data_time", "mem"])
    assert [name for name in roles.roles if not worth_a_chart(roles, name, summary())] == ["data_time"]
    assert not worth_a_chart(roles, "loss", summary(1, 1))


def test_what_the_parser_and_the_axes_ask():
    assert [is_measure(name) for name in ("val_acc", "Total reward", "batch_size", "per")] == [True, True, False, False]
    assert [counts_tokens(name) for name in ("consumed tokens", "tokens/s", "samples")] == [True, False, False]
