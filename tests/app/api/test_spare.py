import asyncio
from dataclasses import replace

import orjson

from app.api.spare import SpareCore
from model.bundle import bundled


def test_an_abandoned_group_does_not_shift_the_answers_to_others(body):
    async def steps():
        spare = SpareCore(bundled())
        await spare.start()
        asked = [
            asyncio.create_task(spare.answer([orjson.dumps({**body, "horizon": horizon})]))
            for horizon in (1, 2, 3)
        ]
        await asyncio.sleep(0)
        asked.pop(0).cancel()
        answers = await asyncio.gather(*asked)
        await spare.close()
        return [len(orjson.loads(answer)["forecast"]) for (answer,) in answers]

    assert asyncio.run(steps()) == [2, 3]


def test_a_bundle_that_has_changed_on_disk_is_not_served(body, caplog):
    async def answer():
        earlier = [replace(b, manifest=b.manifest.model_copy(update={"digest": "old"})) for b in bundled()]
        spare = SpareCore(earlier)
        await spare.start()
        results = await spare.answer([orjson.dumps(body)])
        await spare.close()
        return results

    assert asyncio.run(answer()) is None
    assert "one core" in caplog.text
