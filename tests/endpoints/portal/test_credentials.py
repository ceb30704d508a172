"""OAuth, a client certificate and automatic recovery in the portal's form."""

from tests.endpoints.portal.visiting import words
from tests.support.receiver import TokenServer


def test_credentials_are_set_used_kept_and_removed(site, customer, visitor, receiver, engine):
    receiver.require_client_certificate(site.authority)
    receiver.answers["/token"] = TokenServer()
    pem = site.authority.issue_cert("a.example").private_key_and_cert_chain_pem.bytes().decode()
    hook = customer.register()
    edit = f"endpoints/{hook.id}/edit"
    shown = {
        "url": receiver.url(),
        "events": "*",
        "oauth_token_url": receiver.url("/token"),
        "oauth_client_id": "relay",
    }
    shown |= {"auto_recover": "on"}
    page = words(visitor.submit(edit, **shown, oauth_client_secret="sesame", certificate_pem=pem))
    assert ("Client ID: relay" in page, "valid until" in page, "Automatic, for" in page) == (True, True, True)
    assert [text for text in ("sesame", "PRIVATE KEY") if text in visitor.get(edit).text] == []

    words(visitor.submit(edit, **shown, description="Kept"))
    hook.post("test")
    engine.run()
    assert receiver.to("/")[0].headers["Authorization"] == "Bearer token-1"

    moved = shown | {"url": f"https://other.example:{receiver.port}/"}
    assert "does not follow the URL" in words(visitor.submit(edit, **moved), 400)
    assert "must be given again" in words(visitor.submit(edit, **moved, remove_certificate="on"), 400)
    words(visitor.submit(edit, **moved | {"oauth_token_url": ""}, remove_certificate="on"))
    assert (hook.get()["oauth"], hook.get()["client_certificate"]) == (None, None)
