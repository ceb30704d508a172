"""The overview's panel about catching up."""

from relay.console.display import links
from relay.delivery.catch_up import progress
from relay.delivery.integration.page_parts import Panel

_LISTED = 8


def overview_panel() -> Panel:
    listed = list(progress.with_work()[:_LISTED])
    context = {
        "rows": links.with_places(listed),
        "more": max(progress.with_work().count() - _LISTED, 0),
        "totals": progress.totals(),
    }
    return Panel("lme/parts/catch_up_panel.html", context)
