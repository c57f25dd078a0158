"""`strideproof doctor`."""

from strideproof.verify.cli import options
from strideproof.verify.cli.output import emit_json, say, table


def doctor(json: options.Json = False) -> None:
    """Say which targets and proofs this machine can run, and how to add the others."""
    from strideproof.verify.doctor import abilities
    from strideproof.verify.targets.conditions import versions

    found = list(abilities())
    if json:
        emit_json({"abilities": [one._asdict() for one in found], "versions": versions([])})
        return
    say(", ".join(f"{name} {version}" for name, version in versions([]).items()) + "\n")
    table(
        ["what", "runs", ""],
        [(one.name, "yes" if one.ready else "no", one.detail) for one in found],
    )
    for fix in dict.fromkeys(one.fix for one in found if one.fix):
        say(f"\nFor {'; '.join(one.name for one in found if one.fix == fix)}:\n  {fix}")
