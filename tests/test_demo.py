"""People copy the demo, so it must do what the caller meant."""

import json
from contextlib import aclosing

import pytest
import pytest_asyncio

from ringfence import Input, TextMessage
from ringfence.api.actions import HangUp
from ringfence.runtime.runtime import Runtime

pytestmark = pytest.mark.asyncio(loop_scope="module")
OFFER = "Shall I open a refund case for order 482913?"
OTHER_OFFER = "Shall I open a refund case for order 123456?"
DECLINED = "All right, I haven't opened a refund. Anything else?"
STATUS = "Order 482913 has shipped, and should arrive on Friday. Anything else?"
GOODBYE = "Thanks for calling. Goodbye."


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def converse():
    """The last reply, the orders that were refunded, and whether the agent hung up."""

    async def converse(*texts):
        session, effects = runtime.session("voice"), []
        session.actions.control.apply = effects.append
        try:
            for text in texts:
                turn = session.begin([TextMessage(text)], Input("typed", text))
                with turn.held():
                    turn.commit()
                    await session.answer(turn)
                    assert not turn.failed, turn.steps
                    turn.exchange.add_heard(turn.reply)
                    turn.heard_out = True
            results = [json.loads(each["content"]) for each in session.history.conversation() if each["role"] == "tool"]
            return turn.reply, [each["opened"] for each in results if "opened" in each], HangUp() in effects
        finally:
            await session.close()

    async with aclosing(Runtime.load("ringfence_voice.demo.order_line:agent", None)) as runtime:
        await runtime.start()
        yield converse


@pytest.mark.parametrize(
    "answer", ["Yes, refund it", "Yes, no problem", "Sure, why not", "ok", "YES!", "yes, open the refund please"]
)
async def test_a_yes_opens_the_refund(converse, answer):
    done = "Done. I've opened a refund case for order 482913. Anything else?"
    assert await converse("refund 482913", answer) == (done, ["482913"], False)


@pytest.mark.parametrize(
    ("answers", "reply"),
    [
        (["No refund"], DECLINED),
        (["No refund", "okay, bye"], GOODBYE),
        (["okay, bye"], GOODBYE),
        (["no thanks"], DECLINED),
        (["I don’t want that, okay?"], DECLINED),
        (["I don't want a refund for 482913"], DECLINED),
        (["okay wait, I meant 123456"], OTHER_OFFER),
        (["no, 123456, not 482913"], OTHER_OFFER),
        (["sure, but it's 12345"], "Please say, or key in, your six digit order number."),
        (["Is that the correct order?"], OFFER),
        (["is that correct"], OFFER),
        (["yes, if it's free"], OFFER),
        (["okay, but where is it"], STATUS),
        (["Nothing has arrived yet"], STATUS),
        *(([each], OFFER) for each in ("#", "*", "?", "🙂", "👎")),
    ],
)
async def test_nothing_else_does(converse, answers, reply):
    assert await converse("refund 482913", *answers) == (reply, [], reply == GOODBYE)


async def test_a_later_yes_opens_only_what_was_last_asked_about(converse):
    assert (await converse("refund 482913", "no", "yes"))[1] == []
    assert (await converse("refund 482913", "okay wait, I meant 123456", "yes", "yes"))[1] == ["123456"]


@pytest.mark.parametrize(
    ("text", "hangs_up"),
    [
        *((each, False) for each in ("#", "*", "?", "🙂", "Nothing has arrived yet", "all", "don't say bye yet")),
        *((each, True) for each in ("no", "No, thank you.", "nothing else", "That’s all, thanks")),
    ],
)
async def test_only_a_goodbye_ends_the_call(converse, text, hangs_up):
    assert (await converse("Where is order 482913?", text))[2] == hangs_up


@pytest.mark.parametrize(
    ("texts", "reply"),
    [
        (["I want a refund", "never mind", "Where is order 482913?"], STATUS),
        (["I want a refund", "never mind", "482913"], STATUS),
        (["I want a refund", "Where is order 482913?"], STATUS),
        (["I don't want a refund", "482913"], STATUS),
        (["I want a refund", "999999", "4829", "482913"], OFFER),
        (["It has not arrived, so I want a refund", "482913"], OFFER),
    ],
)
async def test_a_refund_is_offered_only_while_it_is_wanted(converse, texts, reply):
    assert await converse(*texts) == (reply, [], False)
