"""Links, passwords, sessions and named tokens."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from argon2 import PasswordHasher
from support.databases import DATABASES
from support.front_doors import Clock, cli, cli_json, files_holding
from support.web import serving

from byheart.auth import credentials
from byheart.auth.logins import CODE, SESSION, Expiring

PASSWORD = "correct horse battery"
SERVER_TOKEN = "0123456789abcdefghijklmnopqrstuv"


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    monkeypatch.setattr(credentials, "PasswordHasher", partial(PasswordHasher, 1, 64, 1))


@pytest.fixture
def clock(site):
    site.engine.clock = Clock()
    return site.engine.clock


def login(site, **offer):
    return site.client().post("/auth/login", json=offer)


def is_in(client):
    return client.ask("list_projects").status_code != 401


def test_a_link_works_once_and_sets_no_cookie(site):
    code = site.link().partition("/#/signin?code=")[2]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: login(site, code=code), range(6)))
    assert sorted(answer.status_code for answer in answers) == [200, 401, 401, 401, 401, 401]
    assert not any("set-cookie" in answer.headers for answer in answers)
    assert not is_in(site.client(site.link().partition("code=")[2]))


def test_links_and_sessions_expire_and_a_logout_ends_one(site, clock):
    code, kept, left = site.link().partition("code=")[2], site.sign_in(), site.sign_in()
    left.post("/auth/logout")
    clock.advance(minutes=6)
    assert login(site, code=code).status_code == 401
    assert (is_in(kept), is_in(left)) == (True, False)
    clock.advance(days=30)
    assert not is_in(kept)


def test_a_sign_in_removes_expired_sessions_and_links(site, clock):
    site.sign_in(), site.link()
    clock.advance(days=20)
    kept = site.sign_in()
    clock.advance(days=20)
    site.sign_in()
    keyring = site.app.services.logins._codes
    assert [len(keyring.all(kind, Expiring)) for kind in (SESSION, CODE)] == [2, 0]
    assert is_in(kept)


def test_the_addresses_of_one_ipv6_machine_share_a_wait():
    addresses = ("2001:db8::1", "2001:db8::2:3", "2001:db8:0:1::1", "fe80::1%eth0", "192.0.2.1")
    networks = list(map(credentials.network_of, addresses))
    assert networks[0] == networks[1] and len(set(networks)) == 4


def test_there_is_no_password_until_one_is_set(site):
    assert {login(site, password=one).status_code for one in ("", "admin123")} == {401}
    assert login(site).status_code == 400
    assert site.sign_in().post("/auth/password", json={"new": "short"}).status_code == 400
    named = site.client(site.token("me"))
    assert named.post("/auth/password", json={"new": PASSWORD}).status_code == 403


def test_a_new_password_needs_the_old_and_ends_the_other_sessions(site, home):
    site.sign_in().post("/auth/password", json={"new": PASSWORD})
    mine, other = site.sign_in(password=PASSWORD), site.sign_in(password=PASSWORD)
    change = {"current": "wrong", "new": "a café by the sea"}
    assert mine.post("/auth/password", json=change).status_code == 403
    assert mine.post("/auth/password", json=change | {"current": PASSWORD}).is_success
    assert (is_in(mine), is_in(other)) == (True, False)
    assert login(site, password=PASSWORD).status_code == 401
    assert login(site, password="a cafe\u0301 by the sea").is_success
    assert files_holding(home, "by the sea") == []
    assert files_holding(home, mine.headers["authorization"].split()[1]) == []


def test_guessing_is_slowed_but_never_locks_the_owner_out(site, clock):
    site.sign_in().post("/auth/password", json={"new": PASSWORD})
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda n: login(site, password=str(n)).status_code, range(12)))
    assert (statuses.count(401), statuses.count(429)) == (5, 7)
    disguised = {"X-Forwarded-For": "192.0.2.1"}
    held = site.client().post("/auth/login", json={"password": PASSWORD}, headers=disguised)
    assert (held.status_code, held.headers["retry-after"]) == (429, "2")
    assert is_in(site.sign_in())
    for _ in range(20):
        clock.advance(minutes=5)
        assert login(site, password="wrong").status_code == 401
    clock.advance(minutes=5)
    assert login(site, password=PASSWORD).is_success


def test_the_throttle_remembers_only_so_many_addresses():
    throttle = credentials.Throttle(lambda: 0)
    for number in range(2 * credentials.ADDRESSES_KEPT):
        throttle.attempt(str(number))
    assert len(throttle._failures) == credentials.ADDRESSES_KEPT


def test_a_token_is_shown_once_and_revoked_at_once_with_its_sessions(site, home):
    secret = cli("token", "create", "ana", "--project", "shop", "--read-only").stdout.strip()
    direct, session = site.client(secret), site.sign_in(token=secret)
    who = session.get("/auth/session").json()
    assert (who["owner"], who["may_write"], who["operator"]) == ("ana", False, False)
    assert session.ask("remember", content="x").status_code == 403
    assert "ana  owner ana  read only  shop" in cli("token", "list").stdout
    assert files_holding(home, secret) == []
    assert "There is a token" in cli("token", "create", "Ana", status=1).output
    cli("token", "revoke", "ana")
    assert (is_in(direct), is_in(session)) == (False, False)
    assert cli_json("token", "list") == {"tokens": []}
    assert "no token" in cli("token", "revoke", "ana", status=1).output


def test_restoring_a_backup_does_not_bring_a_token_back(site, tmp_path):
    client = site.client(site.token("ana"))
    cli("backup", tmp_path / "backup.db")
    cli("token", "revoke", "ana")
    cli("restore-backup", tmp_path / "backup.db")
    assert not is_in(client)


def test_a_session_ends_when_the_server_gets_another_token(monkeypatch):
    monkeypatch.setenv("BYHEART_SERVER_TOKEN", SERVER_TOKEN)
    assert SERVER_TOKEN not in cli("settings").output
    with serving() as site, serving() as twin:
        session = login(site, token=SERVER_TOKEN).json()["session"]
        assert is_in(twin.client(session)) and is_in(twin.client(SERVER_TOKEN))
    monkeypatch.setenv("BYHEART_SERVER_TOKEN", SERVER_TOKEN[::-1])
    with serving() as site:
        assert not is_in(site.client(session)) and not is_in(site.client(SERVER_TOKEN))


@pytest.mark.parametrize("kind", DATABASES)
def test_servers_on_one_database_agree(kind, new_store, monkeypatch, tmp_path):
    monkeypatch.setenv("BYHEART_STORE", new_store(kind))
    monkeypatch.setenv("BYHEART_OWNER", "team")
    with serving() as one:
        secret = one.token("ana", "shop")
        monkeypatch.setenv("BYHEART_HOME", str(tmp_path))
        with serving() as other:
            session = login(one, token=secret).json()["session"]
            saved = one.client(secret).call("remember", content="I use vim", scope="user")
            assert other.client(session).call("show", id=saved["id"])["content"] == "I use vim"
            cli("token", "revoke", "ana")
            assert not is_in(one.client(secret)) and not is_in(other.client(session))
