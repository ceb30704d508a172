"""Using the admin through Django's test client, as a browser would."""

import html
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

from django.contrib.auth.models import Group, Permission, User
from django.test import Client

OVERVIEW, DELIVERIES, PAUSES = "/admin/", "/admin/delivery/delivery/", "/admin/delivery/pause/"
ERRORS, BOTS, REPLAYS = "/admin/lme/errorrow/", "/admin/lme/botsetting/", "/admin/relay/replayjob/"
HISTORY = "/admin/admin/logentry/"


def log_in(group=None, *permissions):
    user = User.objects.create(username=f"user{User.objects.count()}", is_staff=True)
    user.groups.set(Group.objects.filter(name=group))
    user.user_permissions.set(Permission.objects.filter(codename__in=permissions))
    client = Client()
    client.force_login(user)
    return client


def words(response):
    assert response.status_code == 200
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def listed(response):
    """Returns the values of the rows' tick boxes."""
    assert response.status_code == 200
    return [int(value) for value in re.findall(r'name="ids" value="(\d+)"', response.text)]


def found(response):
    """Returns the keys of the rows in one of Django's own lists."""
    return [row.pk for row in response.context["cl"].result_list]


def next_page(response):
    link = re.search(r'rel="next" href="([^"]*)"', response.text)
    return link and response.request["PATH_INFO"] + html.unescape(link[1])


def shown_secret(response):
    return html.unescape(re.search(r'id="shown-once".*?>(.*?)<', response.text, re.DOTALL)[1])


def address_of(response):
    query = response.request.get("QUERY_STRING")
    return response.request["PATH_INFO"] + (f"?{query}" if query else "")


@dataclass
class Form:
    """A form that posts, with the values that a browser would send."""

    action: str
    id: str = ""
    fields: dict = field(default_factory=dict)

    def send(self, client, follow=True, **changes):
        return client.post(self.action, self.fields | changes, follow=follow)


class Page(HTMLParser):
    """The forms, buttons and links in a page's content."""

    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200
        self.address, self.forms, self.buttons, self.links = address_of(response), [], [], []
        self._form = self._select = self._textarea = None
        self.feed(response.text.partition('id="content"')[2])

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form" and given.get("method") == "post":
            self._form = Form(given.get("action") or self.address, given.get("id", ""))
            self.forms.append(self._form)
        elif tag == "a" and "href" in given:
            self.links.append(given["href"])
        elif tag == "button" and "formaction" in given and "disabled" not in given:
            self.buttons.append(given)
        elif self._form and "disabled" not in given:
            self._read_field(tag, given)

    def _read_field(self, tag, given):
        fields, name, kind = self._form.fields, given.get("name"), given.get("type")
        if tag == "input" and name and kind != "submit" and (kind not in ("checkbox", "radio") or "checked" in given):
            fields.setdefault(name, []).append(given.get("value", "on" if kind == "checkbox" else ""))
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select and ("selected" in given or self._select not in fields):
            fields[self._select] = [given["value"]]
        elif tag == "textarea":
            self._textarea, fields[name] = name, [""]

    def handle_data(self, text):
        if self._textarea:
            self._form.fields[self._textarea] = [text.removeprefix("\n").replace("\n", "\r\n")]

    def handle_endtag(self, tag):
        self._textarea = None
        if tag == "select":
            self._select = None
        elif tag == "form":
            self._form = None

    def press(self, button):
        """Returns the form that one of `buttons` sends."""
        (shared,) = [form for form in self.forms if form.id == button["form"]]
        own = {button["name"]: [button["value"]]} if "name" in button else {}
        return Form(button["formaction"], fields=shared.fields | own)


def form_on(response):
    """Returns the page's main form: that of a question, a row or a secret."""
    return next(form for form in Page(response).forms if form.id not in ("act", "changelist-form"))


def agree(client, question, **changes):
    return form_on(question).send(client, **changes)
