import asyncio
from dataclasses import replace

import orjson

from spotcast.app.api.spare import SpareCore
from tests.bundles import variant


def test_an_abandoned_group_does_not_shift_the_answers_to_others(body):
    async def steps():
        bundles = [variant(0)]
        spare = SpareCore(bundles)
        await spare.start()
        asked = [
            asyncio.create_task(spare.answer([orjson.dumps({**body, "horizon": horizon})], bundles))
            for horizon in (1, 2, 3)
        ]
        await asyncio.sleep(0)
        asked.pop(0).cancel()
        answers = await asyncio.gather(*asked)
        await spare.close()
        return [len(orjson.loads(answer)["forecast"]) for (answer,) in answers]

    assert asyncio.run(steps()) == [2, 3]


def test_a_group_is_answered_by_the_bundles_that_it_asked_for_or_not_at_all(body):
    old, new, bodies = [variant(1)], [variant(2)], [orjson.dumps(body)]

    async def steps():
        spare = SpareCore(old)
        await spare.start()
        sent = asyncio.create_task(spare.answer(bodies, old))
        await asyncio.sleep(0)
        spare.use(new)
        answers = await asyncio.gather(sent, spare.answer(bodies, old), spare.answer(bodies, new))
        await spare.close()
        return [answer and orjson.loads(answer[0])["model"] for answer in answers]

    assert asyncio.run(steps()) == [old[0].manifest.id, None, new[0].manifest.id]


def test_a_second_process_that_has_failed_leaves_the_work_to_the_worker(body, caplog):
    async def answer():
        bundles = [replace(variant(1), files={"nothing": b""})]
        spare = SpareCore(bundles)
        await spare.start()
        results = await spare.answer([orjson.dumps(body)], bundles)
        await spare.close()
        return results

    assert asyncio.run(answer()) is None
    assert "one core" in caplog.text


def test_the_second_process_also_warns_of_a_refused_model(body):
    async def run():
        bundles = [variant(0)]
        spare = SpareCore(bundles)
        await spare.start()
        (result,) = await spare.answer([orjson.dumps(body)], bundles, frozenset({"DE-LU"}))
        await spare.close()
        return orjson.loads(result)

    assert asyncio.run(run())["warnings"][0]["code"] == "model_refused"
