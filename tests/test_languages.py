import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from django.template.loader import render_to_string
from django.test import Client, RequestFactory
from django.utils import translation

from relay import languages, reasons
from relay.reasons import Reason
from tests.support.site import ROOT

LOGIN = "/admin/login/"


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs GNU gettext (Debian: apt install gettext)")
def test_no_translation_is_missing_or_stale():
    check = subprocess.run([sys.executable, ROOT / "scripts/translations", "check"], capture_output=True, text=True)
    assert check.returncode == 0, check.stderr


@pytest.mark.parametrize(
    ("accepted", "language", "word"),
    [("ja-JP,ja;q=0.9", "ja", "パスワード"), ("fr,vi;q=0.5", "vi", "Mật khẩu"), ("de", "en", "Password")],
)
def test_the_admin_follows_the_browser(db, accepted, language, word):
    response = Client().get(LOGIN, headers={"Accept-Language": accepted})
    assert (response["Content-Language"], word in response.text) == (language, True)
    assert translation.get_language() == "en"
    assert re.findall(r'name="language".*>(.+)</button>', response.text) == ["English", "日本語", "Tiếng Việt"]


def test_the_switch_overrides_the_browser_and_is_remembered(db):
    assert 'value="vi"' in render_to_string("languages/switch.html", request=RequestFactory().get(LOGIN))
    client = Client(headers={"Accept-Language": "ja"})
    response = client.post("/admin/language/", {"language": "vi", "next": LOGIN}, follow=True)
    assert response["Content-Language"] == "vi"
    assert client.cookies["django_language"]["max-age"] == 365 * 86_400


@pytest.mark.parametrize("path", ["/v1/webhooks", "/api/v1/app", "/metrics"])
def test_other_paths_are_served_in_english(path):
    request = RequestFactory().get(path, headers={"Accept-Language": "ja", "Cookie": "django_language=ja"})
    with translation.override("vi"):
        assert languages.middleware(lambda _: translation.get_language())(request) == "en"


@pytest.mark.parametrize("language", ["", "ja", "vi"])
def test_times_show_their_zone_in_every_language(language):
    with languages.use(language):
        assert translation.get_language() == (language or "en")
        assert languages.zoned_time(datetime(2026, 10, 13, 9, 5, tzinfo=UTC)) == "2026-10-13 18:05:00 JST"


@pytest.mark.parametrize(
    ("reason", "english", "japanese"),
    [
        ("Switched off in the portal", "Switched off in the portal", "ポータルで無効にされました"),
        (Reason("It answered %(status)s", status=410), "It answered 410", "410 が返されました"),
        (
            Reason("The time limit ran out %(phase)s", phase=Reason("while connecting")),
            "The time limit ran out while connecting",
            "接続中に制限時間を超えました",
        ),
        (Reason("Cancelled by %(name)s", name='"%(x)s'), 'Cancelled by "%(x)s', '"%(x)s がキャンセルしました'),
        *((text, text, text) for text in ("100% of a library's %(error)s", '["%(a)s",{}', '["a"]', "")),
    ],
)
def test_a_stored_reason_prints_as_english_and_is_shown_in_the_readers_language(db, reason, english, japanese):
    from relay.delivery.models import Delivery
    from tests.operations.history import add_deliveries

    Delivery.objects.filter(pk__in=add_deliveries()).update(detail=str(ValueError(reason)))
    stored = Delivery.objects.get().detail
    with languages.use("ja"):
        assert (stored, languages.translate_reason(stored)) == (english, japanese)


def test_a_reason_that_is_too_long_to_store_is_cut_as_a_sentence():
    assert reasons.loads(reasons.dumps(Reason("Cancelled by %(name)s", name="x" * 30), 16)) == "Cancelled by xxx"


def test_the_cause_of_a_failed_attempt_is_translated_on_its_page(operator, host, receiver, engine):
    host.add_bot(1, line="https://127.0.0.1:1/")
    host.add_callbacks(1)
    engine.run()
    page = operator.get("/admin/delivery/delivery/?state=retrying", headers={"Accept-Language": "ja"})
    assert ("ポート" in page.text, "must use port" in page.text) == (True, False)


def test_djangos_own_texts_are_corrected_in_vietnamese(admin_client, admin_user):
    def read(path):
        return admin_client.get(f"/admin/{path}", headers={"Accept-Language": "vi"}).text

    user = f"auth/user/{admin_user.pk}"
    assert "mục lịch sử" in read("admin/logentry/")
    assert "Theo Trạng thái" in read("endpoints/endpoint/")
    pages = read(f"{user}/change/") + read(f"{user}/password/")
    assert "Đặt lại mật khẩu" in pages
    assert re.findall("Raw passwords|Password-based|Enabled|Disabled", pages) == []


def test_why_a_bots_url_is_refused_is_translated_in_the_threads_that_check_it(site):
    from relay.lme.bots import url_checks

    with languages.use("ja"):
        reasons = url_checks.refusals([" ", "ftp://127.0.0.1/"])
    assert reasons == {" ": "URL が未入力です", "ftp://127.0.0.1/": "URL は https:// で始めてください"}


def test_the_japanese_page_has_the_tested_code_and_every_name_of_the_english_one():
    english, japanese = ((ROOT / "docs" / name).read_text() for name in ("receiving.md", "receiving.ja.md"))
    english_code, japanese_code = (
        {re.sub(r" (#|//) .*", "", block) for block in re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)}
        for page in (english, japanese)
    )
    assert len(japanese_code) == 6
    assert japanese_code <= english_code
    channel_2 = re.search(r"## L Message channel 2.*?\n## ", english, re.DOTALL)[0]
    assert [name for name in re.findall(r"`[\w-]+`", channel_2) if name not in japanese] == []
