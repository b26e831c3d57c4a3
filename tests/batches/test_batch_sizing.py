"""What a call in a batch reserves and is charged, and how batches share the budget."""

from random import Random

import pytest
from msgspec import Raw

from swarmrun.blackboard.messages import Amount, BatchLedger, Rules, Snapshot, SwarmCap, Usage
from swarmrun.models.prices import Rates
from swarmrun.models.providers import Completion
from swarmrun.outputs.calls import WantedCall
from swarmrun.outputs.deferrals import CallSize, DeferredCall
from swarmrun.spec import Model
from swarmrun_agent.monitor.batches.budget import BudgetRoom, live_rules
from swarmrun_agent.monitor.batches.sizing import CallSizer, Limit, SizedCall

MODEL = Model.model_validate({"name": "m", "model": "m", "baseURL": "http://127.0.0.1:1/v1"})
RATES = Rates(0, input=1, output=2, cached=0.1, cache_write=1.25)


def call(messages=100, worker="w"):
    size = CallSize(
        "kind", 6000 + messages, messages, 0, output_limit=4000, may_shorten=True, growth=0, inputs=1
    )
    return DeferredCall(WantedCall("key", "w/task", 0, 4000), worker, "m", size, None, Raw(b"{}"))


def test_a_reservation_narrows_and_still_covers_every_call():
    sizer, dice = CallSizer(MODEL, [RATES]), Random(0)
    for _ in range(500):
        sized = sizer.sized(call(own := dice.randint(1, 300)), choice=Limit.SAFE, unseen=2048)
        # The instructions take 1,500 tokens and a gateway adds 1,000. Any token may be a single byte.
        prompt, output = 2500 + dice.randint(1, own), min(sized.limit, dice.randint(5, 20))
        usage = sizer.usage(
            sized, Completion("text", None, prompt, output, cache_write=dice.choice([0, prompt]))
        )
        assert usage.tokens <= sized.tokens and usage.cost <= sized.cost
    assert sized.tokens < 3000


def test_the_charge_and_both_savings_add_up_to_the_price_of_a_plain_call():
    sizer = CallSizer(MODEL, [RATES])
    usage = sizer.usage(
        sizer.sized(call(), choice=Limit.FULL, unseen=0), Completion("text", None, 1600, 10, 1500)
    )
    assert usage.cost == RATES.cost(1600, 10, cached=1500) / 2
    assert usage.cost + usage.cache_saving + usage.batch_saving == RATES.cost(1600, 10)


@pytest.mark.parametrize(
    ("fields", "microdollars"),
    [
        ({"model": "gpt-6-luna"}, 50),
        ({"model": "claude-sonnet-5", "provider": "anthropic"}, 50),
        ({"model": "gpt-4.1-mini"}, 500),
        ({"model": "o4-mini"}, 500),
        ({"model": "openai/gpt-oss-120b", "baseURL": "https://api.groq.com/openai/v1"}, 500),
    ],
)
def test_cached_tokens_get_both_discounts_only_where_the_provider_gives_both(fields, microdollars):
    sizer = CallSizer(Model.model_validate({"name": "m"} | fields), [RATES])
    usage = sizer.usage(sizer.sized(call(), choice=Limit.FULL, unseen=0), Completion("", None, 1000, 0, 1000))
    assert usage.cost == 1000 * microdollars


def test_a_batch_gets_neither_the_allowance_nor_more_than_a_child_swarms_share():
    rules = Rules(1, cap={"tokens": 1000}, swarm_caps=[SwarmCap({"child": True}, {"tokens": 300})])
    (ledger := BatchLedger()).charge("child", "m", Usage(1, tokens=100))
    board = Snapshot(0, 0, 0, 0, [], Amount(), Amount(), allowance=Amount(tokens=400), wanted=Amount())
    room = BudgetRoom(rules, ledger, board, [])
    taken = [room.take(SizedCall(call(worker=each), 1, 100, 0, 0)) for each in ["child"] * 3 + ["w"] * 4]
    assert taken == [True, True, False, True, True, True, False]
    live = live_rules(rules, ledger)
    assert (live.cap, live.swarm_caps[0].cap) == ({"tokens": 900}, {"tokens": 200})
