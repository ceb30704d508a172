from django.urls import path, re_path

from relay.endpoints.portal.views import deliveries, endpoints, frame, keys, recovery, reference, secrets

app_name = "portal"
urlpatterns = [
    path("", endpoints.index, name="endpoints"),
    path("endpoints/new", endpoints.add, name="add"),
    path("endpoints/<int:endpoint>", endpoints.detail, name="endpoint"),
    path("endpoints/<int:endpoint>/edit", endpoints.edit, name="edit"),
    path("endpoints/<int:endpoint>/switch-on", endpoints.switch_on, name="switch_on"),
    path("endpoints/<int:endpoint>/switch-off", endpoints.switch_off, name="switch_off"),
    path("endpoints/<int:endpoint>/delete", endpoints.delete, name="delete"),
    path("endpoints/<int:endpoint>/secret", secrets.reveal, name="secret"),
    path("endpoints/<int:endpoint>/secret/roll", secrets.roll, name="roll"),
    path("endpoints/<int:endpoint>/example", endpoints.send_example, name="send_example"),
    path("endpoints/<int:endpoint>/recover", recovery.recover, name="recover"),
    path("endpoints/<int:endpoint>/past-events", recovery.recover, {"past_events": True}, name="past_events"),
    path("endpoints/<int:endpoint>/recoveries/<int:job>", recovery.results, name="recovery"),
    path("deliveries", deliveries.index, name="deliveries"),
    path("deliveries/<str:delivery>", deliveries.detail, name="delivery"),
    path("deliveries/<str:delivery>/resend", deliveries.resend, name="resend"),
    path("usage", deliveries.daily_usage, name="usage"),
    path("event-types", reference.event_types, name="event_types"),
    path("event-types/<path:name>", reference.event_type, name="event_type"),
    path("guide", reference.guide, name="guide"),
    path("keys", keys.index, name="keys"),
    path("keys/new/<slug:ticket>", keys.new_key, name="new_key"),
    path("keys/<int:key>/revoke", keys.revoke, name="revoke"),
    path("brand.css", frame.brand_colors, name="brand_colors"),
    path("logo", frame.logo, name="logo"),
    path("heartbeat", frame.heartbeat, name="heartbeat"),
    path("sign-out", frame.sign_out, name="sign_out"),
    re_path("", frame.no_such_page),
]
