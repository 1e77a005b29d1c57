"""Write the logs of small training loops, and sum up how they were read."""

from parsing import parse, tqdm


def lines(template, numbers, loss=lambda n: 9 / (1 + n), **fields):
    """A line for each number, which the template calls `n`. By default the loss falls."""
    return "".join(template.format(n=n, loss=f"{loss(n):.4f}", **fields) + "\n" for n in numbers)


def flat(level):
    """A loss that stays near a level, and never repeats itself."""
    return lambda n: level + n / 10_000


def frames(numbers, total, loss=None, description="", rate="20.00it/s"):
    return "".join(tqdm(n, total, description, f"loss={loss(n):.4f}" if loss else "", rate) for n in numbers)


def trainer(step, steps_an_epoch=100):
    return f"{{'loss': {9 / step:.4f}, 'learning_rate': 0.001, 'epoch': {step / steps_an_epoch:.4g}}}\n"


def segments(text, name="loss"):
    """The steps of a series in each segment. They must be the same when the log comes line by line."""
    data = text.encode()
    parsed = parse(data)
    assert parse(data, [end + 1 for end, byte in enumerate(data) if byte == ord("\n")][:80]) == parsed
    found = {}
    for segment, (step, _) in zip(parsed.segments[name], parsed.series[name], strict=True):
        found.setdefault(segment, []).append(step)
    return list(found.values())
