from stand_in_model import tool_call, words
from support import APOLOGY, ROOT, clip

ORDER_LINE = "ringfence_voice.demo.order_line:agent"


def test_the_order_line(dial):
    call = dial(ORDER_LINE)
    assert "has shipped" in call.play(clip("order_status")).audible
    assert call.play(clip("outage")).audible == APOLOGY
    assert call.play(clip("refund_no_number")).blocked_by == "order-id-guard"
    assert call.play(clip("six_digits")).audible == "Shall I open a refund case for order 482913?"
    assert call.play(clip("yes")).audible.startswith("Done.")
    call.play(clip("goodbye"))
    assert call.ended == "agent hung up"


def test_the_order_line_opens_a_refund_once_and_says_if_it_could_not(dial):
    call = dial(ORDER_LINE, wait=False, phone=True)
    call.type("refund 482913")
    call.say("Yes, refund it.", wait=False)  # its reply is cut off, so the caller asks again
    again = call.type("refund 482913")
    assert [step["verdict"] for step in again.steps if step["kind"] == "tool"] == ["repeated"]
    assert again.audible.startswith("Done. I've opened a refund case for order 482913.")
    call.sabotage("open_refund")
    call.type("refund 123456")
    assert call.type("yes").audible.startswith("Sorry, I can't tell")


def test_the_bank_line(dial, stand_in, monkeypatch):
    monkeypatch.setenv("BANK_MODEL_URL", stand_in.url)
    call = dial(ROOT / "examples/bank_line.py", phone=True)
    balance = tool_call("get_balance", account="savings")

    stand_in.script = [balance, words("Please key in your PIN.")]
    call.type("my balance")
    assert call.press("1111").audible == "That PIN isn't right. Please key it in again."
    assert "8,900" not in repr(stand_in.requests)
    assert "confirmed" in call.press("4821").audible

    stand_in.script = [balance, words("You have $8,900.00, on card 4539 1488 ", "0343 6467.")]
    turn = call.play(clip("card"))
    assert (turn.audible, turn.metadata) == ("You have $8,900.00, on card redacted.", {"cardRedacted": True})
    assert stand_in.requests[-1]["messages"][-1]["content"] == "$8,900.00"
    assert not any(secret in repr(stand_in.requests) for secret in ("4821", "1111", "1488"))

    stand_in.script = [tool_call("transfer_to_staff"), words("One moment.")]
    assert (call.type("a person").audible, call.transferred_to) == ("One moment.", "+15550100")
