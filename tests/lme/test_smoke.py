from tests.support.host import DELIVERED, FAILED, TAGS


def test_engine(host, receiver, engine, clock):
    host.add_bot(1, line=receiver.url("/line"), lme=receiver.url("/lme"))
    receiver.answers["/line"] = 500
    host.add_callbacks(1)
    host.add_tags(1)
    for _ in range(3):
        engine.run()
        clock.advance(seconds=61)
    assert (host.flags(), host.flags(TAGS)) == ([FAILED], [DELIVERED])
    assert len(host.errors()) == 1


def test_process(host, receiver, relay, admin_client):
    host.add_bot(1, line=receiver.url("/line"))
    host.add_callbacks(1)
    relay.drain()
    assert host.flags() == [DELIVERED]
    assert admin_client.get("/admin/").status_code == 200
