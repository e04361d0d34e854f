"""Stored configuration, its secrets and their keys, tokens, and the cache."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from deskhand.catalog.cache import Catalog
from deskhand.catalog.config import Config
from deskhand.catalog.secrets import keep_stored, split_secrets
from deskhand.catalog.store import CatalogStore, revised
from deskhand.catalog.tenant import Authorization
from deskhand.catalog.tokens import Token
from deskhand.db import OUTAGES
from deskhand.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated, Unavailable
from deskhand.keyring import Keyring
from deskhand.values import describe_errors

OLD, NEW = "o" * 32, "n" * 32
BOX = "box@acme.example"
FRESH_WITHIN = 1


def config(client_id="app", secret="hunter2", folders=(), **more):
    registration = {"client_id": client_id, "client_secret": secret}
    http = {"description": "A CRM", "url": "https://crm.example", "headers": {"X-Key": "hunter3"}}
    return Config.model_validate(
        {
            "tenant": "acme",
            "microsoft": {"tenant_id": "entra", "applications": {"mail": registration}},
            "mailboxes": {BOX: {"agent": "a", "folders": folders}, "other@acme.example": None},
            "agents": {"a": {"instructions": "Help.", "tools": ["crm"]}},
            "tools": {"crm": {"http": http}},
            "policy": {"allowlist": [], "limits": [{"max": 0}]},
            **more,
        }
    )


def grant(state):
    return Authorization(identity="entra/app", state=state, detail="")


@pytest.fixture
async def store(database):
    store = CatalogStore(database, Keyring(OLD))
    await store.save(revised(None, config()), {"mail": grant("authorized")})
    return store


async def change(store, **changes):
    await store.save(revised(await store.load("acme"), config(**changes)))
    return await store.load("acme")


@given(st.text(), st.integers(0, 27))
def test_a_sealed_value_opens_only_unchanged_in_its_place_and_with_its_key(secret, position):
    sealed = Keyring(OLD).seal(secret, "here")
    assert Keyring(f" {NEW}, {OLD},\n").open(sealed, "here") == secret
    assert Keyring(OLD).seal(secret, "here") != sealed
    edited = sealed[:position] + ("A" if sealed[position] != "A" else "B") + sealed[position + 1 :]
    for keys, value, place in [(NEW, sealed, "here"), (OLD, sealed, "there"), (OLD, edited, "here")]:
        with pytest.raises(Invalid, match=place):
            Keyring(keys).open(value, place)


@pytest.mark.parametrize("keys", ["", " , ", "hunter2", f"{OLD},hunter2"])
def test_a_short_key_is_refused_and_not_shown(keys):
    with pytest.raises(Invalid, match="32 or more") as raised:
        Keyring(keys)
    assert "hunter2" not in str(raised.value)


async def test_a_configuration_comes_back_whole_and_its_secrets_show_nowhere(store, database):
    secret = await store.create_token(Token(tenant="acme", name="t", scopes="read"))
    tenant = await store.load("acme")
    assert tenant.config == config()
    rows = await database.pool.fetchval("SELECT a::text || b::text FROM catalog.tenants a, catalog.tokens b")
    shown = rows + repr(tenant) + str(split_secrets(tenant.config)[0]) + tenant.config.model_dump_json()
    for hidden in ("hunter", secret, tenant.audit_key.hex(), repr(tenant.audit_key)):
        assert hidden not in shown


def test_a_mistake_is_named_without_the_secret_beside_it():
    with pytest.raises(ValidationError) as raised:
        config(secret=["hunter2"])
    assert describe_errors(raised.value.errors()).startswith("microsoft.applications.mail.client_secret: ")
    assert "hunter" not in str(raised.value) + describe_errors(raised.value.errors())


def test_an_export_can_be_applied_again_but_only_where_its_secrets_are_stored():
    exported = Config.model_validate(split_secrets(config())[0])
    assert keep_stored(exported, config()) == config()
    assert keep_stored(config(secret="new"), config()) == config(secret="new")
    with pytest.raises(Invalid, match=r"mail\.client_secret: no secret is stored"):
        keep_stored(exported, None)


def test_a_stored_header_does_not_follow_its_tool_to_another_server():
    exported = split_secrets(config())[0]
    exported["tools"]["crm"]["http"]["url"] = "https://CRM.example/v2?a=b"
    assert (
        split_secrets(keep_stored(Config.model_validate(exported), config()))[1] == split_secrets(config())[1]
    )
    for url in ("https://other.example", "http://crm.example", "https://crm.example:8443"):
        exported["tools"]["crm"]["http"]["url"] = url
        with pytest.raises(Invalid, match="X-Key: no secret is stored"):
            keep_stored(Config.model_validate(exported), config())


async def test_saving_under_a_new_key_retires_the_old_one(store, database):
    both, new = (CatalogStore(database, Keyring(keys)) for keys in (f"{NEW},{OLD}", NEW))
    with pytest.raises(Invalid, match="No key"):
        await new.load("acme")
    await both.save(before := await both.load("acme"))
    after = await new.load("acme")
    assert (after.config, after.audit_key) == (before.config, before.audit_key)
    with pytest.raises(Invalid, match="No key"):
        await store.load("acme")


async def test_a_tenant_that_cannot_be_loaded_fails_alone(store, database):
    catalog = Catalog(store)
    await store.save(revised(None, config(tenant="other")))
    secret = await store.create_token(Token(tenant="other", name="crm", scopes=("read",)))
    await catalog.authenticate(f"Bearer {secret}")
    change = "UPDATE catalog.tenants SET config = $1, version = version + 1 WHERE tenant = 'other'"
    sound = await database.pool.fetchval("SELECT config FROM catalog.tenants WHERE tenant = 'other'")

    await database.pool.execute(change, sound | {"policy": {"limits": "hunter2"}})
    await catalog.refresh()

    assert list(await catalog.tenants()) == ["acme"]
    with pytest.raises(Unavailable, match=r"other cannot be loaded\. policy\.limits") as raised:
        await catalog.tenant("other")
    assert "hunter2" not in str(raised.value)
    with pytest.raises(Unauthenticated):
        await catalog.authenticate(f"Bearer {secret}")
    with pytest.raises(Invalid, match="other"):
        await catalog.every_tenant()
    with pytest.raises(Invalid, match="No key"):
        await Catalog(CatalogStore(database, Keyring(NEW))).tenants()
    await database.pool.execute(change, sound)
    await catalog.refresh()
    assert sorted(await catalog.every_tenant()) == ["acme", "other"]


async def test_sealed_secrets_do_not_open_for_another_tenant(store, database):
    copy = "INSERT INTO catalog.tenants SELECT 'thief', 1, config, secrets, watches FROM catalog.tenants"
    await database.pool.execute(copy)
    with pytest.raises(Invalid, match="thief"):
        await store.load("thief")


async def test_a_change_based_on_an_old_version_is_refused(store):
    stale = await store.load("acme")
    await change(store, secret="newer")
    for previous in (stale, None):
        with pytest.raises(Conflict):
            await store.save(revised(previous, config()))


async def test_a_mailbox_keeps_its_connection_time_through_changes(store, database):
    then = "2020-01-01T00:00:00Z"
    watches = {BOX: {"connected_at": then, "folders_changed_at": then}}
    await database.pool.execute("UPDATE catalog.tenants SET watches = $1", watches)
    assert (await change(store, secret="new")).watches[BOX].folders_changed_at.year == 2020
    [watch] = (await change(store, folders="Inbox")).watches.values()
    assert watch.connected_at.year == 2020 < watch.folders_changed_at.year


async def test_only_a_person_ends_a_revocation(store):
    await store.set_authorization("acme", "mail", grant("revoked"), by_person=True)
    await store.set_authorization("acme", "mail", grant("authorized"), by_person=False)
    await store.save(await store.load("acme"), {"mail": grant("authorized")})
    assert (await store.load("acme")).authorization("mail").state == "revoked"
    earlier = {"by_person": True, "asked_at": datetime.now(UTC) - timedelta(minutes=1)}
    assert not await store.set_authorization("acme", "mail", grant("authorized"), **earlier)
    assert await store.set_authorization("acme", "mail", grant("authorized"), by_person=True)
    assert (await store.load("acme")).is_authorized("mail")


async def test_another_registration_voids_the_grant(store):
    assert not (await change(store, client_id="another")).is_authorized("mail")


async def test_revocations_reach_a_cache_within_a_second(store):
    catalog, secret = Catalog(store), await store.create_token(Token(tenant="acme", name="t", scopes="read"))
    assert (await catalog.tenant("acme")).is_authorized("mail")
    await store.set_authorization("acme", "mail", grant("revoked"), by_person=True)
    await store.revoke_token("acme", "t")
    await asyncio.sleep(FRESH_WITHIN)
    assert not (await catalog.tenant("acme")).is_authorized("mail")
    with pytest.raises(Unauthenticated, match="revoked"):
        await catalog.authenticate(f"Bearer {secret}")


async def test_a_cache_that_cannot_refresh_fails(store, relay):
    catalog = Catalog(store)
    before = await catalog.tenant("acme")
    async with relay.cut():
        await asyncio.sleep(FRESH_WITHIN)
        with pytest.raises(OUTAGES):
            await catalog.tenant("acme")
    assert await catalog.tenant("acme") is before


async def test_new_tenants_and_tokens_work_at_once(store):
    catalog = Catalog(store)
    with pytest.raises(NotFound):
        await catalog.tenant("new")
    await store.save(revised(None, config(tenant="new")))
    assert (await catalog.tenant("new")).name == "new"
    secret = await store.create_token(token := Token(tenant="new", name="t", scopes="read"))
    assert await catalog.authenticate(f" bearer  {secret}\n") == token
    for header in (None, "", "Bearer", secret, f"Basic {secret}", f"Bearer {secret}x", "Bearer \udcff"):
        with pytest.raises(Unauthenticated):
            await catalog.authenticate(header)
    with pytest.raises(Conflict):
        await store.create_token(token)
    with pytest.raises(NotFound):
        await store.revoke_token("acme", "t")


@pytest.mark.parametrize("expiry", ["2020-01-01T10:00+02:00", "2020-01-01", "2020-01-01T10:00"])
async def test_a_token_expires_with_or_without_a_time_zone(store, expiry):
    secret = await store.create_token(Token(tenant="acme", name="t", scopes="read", expires_at=expiry))
    with pytest.raises(Unauthenticated, match="expired"):
        await Catalog(store).authenticate(f"Bearer {secret}")


def test_scopes():
    admin = Token(tenant="acme", name="t", scopes="admin")
    admin.require("read")
    for scope in ("approve", "invoke"):
        with pytest.raises(Forbidden, match=scope):
            admin.require(scope)
        with pytest.raises(ValidationError):
            Token(tenant="acme", name="t", scopes=scope)
    with pytest.raises(ValidationError, match="no other scope"):
        Token(tenant="acme", name="t", scopes=["invoke", "approve"], agents="a", subject=BOX)
