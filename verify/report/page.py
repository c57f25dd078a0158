"""One HTML file that needs no network."""

import json
from math import log1p

from jinja2 import Environment, PackageLoader, StrictUndefined

from strideproof.models.ir.ops import OPS
from strideproof.verify.campaign import summary
from strideproof.verify.report import content, drawings, explain
from strideproof.verify.report.content import Report
from strideproof.verify.targets.conditions import found_with


def _shade(count: int, most: int) -> int:
    """0 for a hole, else 1 to 4 on a logarithmic scale."""
    return 0 if not count else 1 + int(3.999 * log1p(count) / log1p(most))


def _short(count: int) -> str:
    for unit, letter in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if count >= unit:
            return f"{count / unit:.{int(count < 10 * unit)}f}{letter}"
    return str(count)


def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("strideproof.verify.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters.update(
        number="{:,}".format,
        short=_short,
        shade=_shade,
        duration=content.duration,
        plural=content.plural,
        sizes=drawings.sizes,
        found_with=found_with,
        as_json=json.dumps,
    )
    return made


def render(report: Report) -> str:
    page = (
        environment()
        .get_template("report.html")
        .render(
            report=report,
            campaign=report.campaign,
            state=report.campaign.state,
            coverage=report.campaign.coverage,
            tallies=summary.tallies(report.campaign),
            caption=content.caption,
            draw=drawings,
            explain=explain,
            indexed_ops=[name for name, op in OPS.items() if op.family == "indexed"],
        )
    )
    return content.legible(page)
