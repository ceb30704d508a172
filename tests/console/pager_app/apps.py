from relay.delivery.integration.config import IntegrationConfig
from relay.delivery.integration.page_parts import MenuEntry, Panel


class PagerConfig(IntegrationConfig):
    name = "tests.console.pager_app"
    verbose_name = "Pagers"
    default = True
    support_permissions = ("auth.view_group",)

    def channels(self):
        from tests.console.pager_app.channel import PagerChannel

        return [PagerChannel()]

    def menu_entries(self):
        return [MenuEntry("On call", "/admin/on-call/", "delivery.add_pause")]

    def overview_panels(self):
        from tests.console.pager_app.channel import URLS

        return [Panel("pager/panel.html", {"count": len(URLS)})]
