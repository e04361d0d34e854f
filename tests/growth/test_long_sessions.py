"""A session's labels are merged as they come, and none is lost on the way."""

import asyncio

from deskhand.flow.authority import Requester, Trust
from deskhand.flow.labels import Label, Source
from deskhand.ids import new_id
from deskhand_gateway.calls.sessions import context_of

CALLER = Requester(address="a service", trust=Trust.COLLEAGUE)
ADD = "INSERT INTO gateway.session_labels (session_id, digest, tenant, label) VALUES ($1, $2, 'acme', $3)"


async def test_a_long_session_keeps_all_that_it_read_in_a_few_rows(database):
    session = new_id()

    async def label():
        return (await context_of(database, session, CALLER, "", "")).label

    async def call(number):
        source = Source(name=f"mail {number}", readers={f"{number}@client.example"})
        read = Label.of(source, outside=number == 3, links=[f"https://client.example/{number}"])
        await database.pool.execute(ADD, session, str(number), read)
        assert source in (await label()).sources

    for start in range(0, 200, 20):
        await asyncio.gather(*map(call, range(start, start + 20)))
    await label()

    kept = await label()
    assert (len(kept.sources), len(kept.links), kept.outside) == (200, 200, True)
    assert await database.pool.fetchval("SELECT count(*) FROM gateway.session_labels") <= 8
