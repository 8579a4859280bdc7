"""An order line with no LLM: a plain function answers. `ringfence demo` serves it."""

import json
import re
from typing import Any

from ringfence import (
    Agent,
    Block,
    Call,
    ChatMessage,
    Conversation,
    Proceed,
    Rewrite,
    Tool,
    ToolCall,
    User,
    current_call,
    postprocessor,
    preprocessor,
    text_of,
)
from ringfence.guards import rate_limit, redact_card_numbers

ORDER_DIGITS = 6
SAMPLE_ORDERS = {"123456": "was delivered on Monday", "482913": "has shipped, and should arrive on Friday"}
MENU = "I can check an order, or open a refund ticket. Which would you like?"
ANYTHING_ELSE = "Anything else?"

STATUS = re.compile(r"\b(where|when|status|check|track|arrived?|delivery|delivered|package)\b")
REFUSAL = re.compile(r"\b(no|nope|nah|not|dont|never|cancel|stop|forget)\b")
NO_REFUND = re.compile(r"\b(no|not|dont|without|cancel|forget|never mind)( longer| want| need| a| the| any)* refund")
GOODBYE = re.compile(r"\b((good ?)?bye( now)?|thats all|that is all)( thanks| thank you)?$")
NOTHING_ELSE = re.compile(r"((no|nope|nothing|nothing else|thanks|thank you)( |$))+")


def plain(text: str) -> str:
    """As the recognizer would give it, so that typed and spoken turns are read alike."""
    return " ".join(re.findall(r"\w+", re.sub("['’]", "", text.lower())))


def asks_for_refund(text: str) -> bool:
    return "refund" in NO_REFUND.sub("", text)


@preprocessor(priority=20, listen_for=["refund"])
def order_id_guard(user: User, messages: list[ChatMessage], channel: str) -> Proceed | Block:
    """Ask for an order number before the model sees a refund request."""
    call, text = current_call(), plain(text_of(messages))
    if asks_for_refund(text) and not re.search(r"\b\d{6,}\b", text) and "offered" not in call.state:
        call.state["wants_refund"] = True
        call.expect_digits(ORDER_DIGITS)
        return Block("Please include your order number so I can look up the refund.")
    return Proceed()


@preprocessor()
def fraud_check(user: User, messages: list[ChatMessage], channel: str) -> Proceed:
    """Where a call to your fraud service would go."""
    # For the demo: the word "outage", or the switch on the page, breaks this guard.
    if "outage" in text_of(messages).lower() or current_call().state.get("outage"):
        raise ConnectionError("the fraud service is down")
    return Proceed()


@postprocessor()
def house_style(user: User, message: object, response: str, channel: str) -> Rewrite:
    """Callers have cases, not tickets."""
    return Rewrite(response.replace("ticket", "case"))


def open_refund(order: str) -> dict[str, str]:
    """Where a call to your order system would go. Ringfence runs it only after a clear yes to its question."""
    return {"opened": order}


def answer(conversation: Conversation) -> str | ToolCall:
    call, last = current_call(), conversation[-1]
    # These last for one turn, unless the reply is still about the refund.
    offered, wanted = call.state.pop("offered", None), call.state.pop("wants_refund", False)
    if last["role"] == "tool":
        return about_result(json.loads(last["content"]))

    text, asked = plain(str(last["content"])), str(conversation[-2]["content"]) if conversation[1:] else ""
    if GOODBYE.search(text) or (asked.endswith(ANYTHING_ELSE) and not wanted and NOTHING_ELSE.fullmatch(text)):
        call.hang_up()
        return "Thanks for calling. Goodbye."
    about_refund = bool(wanted or offered) and not STATUS.search(text)
    wants_refund = asks_for_refund(text) or (about_refund and not NO_REFUND.search(text))
    numbers = [each for each in re.findall(r"\d{3,}", text) if each != offered]
    if numbers and len(numbers[-1]) == ORDER_DIGITS:  # the last, in case the caller corrects themselves
        return about_order(call, numbers[-1], wants_refund)
    if about_refund and not numbers and REFUSAL.search(text):
        return f"All right, I haven't opened a refund. {ANYTHING_ELSE}"
    if offered and not numbers:  # that was no clear yes, or the tool would have run
        return about_order(call, offered, wants_refund)
    if numbers or STATUS.search(text) or "order" in text.split():
        return ask_for_number(call, "Please say, or key in, your six digit order number.", wants_refund)
    return MENU


def about_order(call: Call, order: str, wants_refund: bool) -> str | ToolCall:
    if order not in SAMPLE_ORDERS:
        return ask_for_number(call, f"I can't find order {order}. Could you give me the number again?", wants_refund)
    if wants_refund:
        call.state["offered"] = order
        return ToolCall("open_refund", json.dumps({"order": order}))
    return f"Order {order} {SAMPLE_ORDERS[order]}. {ANYTHING_ELSE}"


def about_result(result: dict[str, Any]) -> str:
    result = result.get("result", result)  # a tool that has already run for this request is not run again
    if "opened" not in result:
        return f"Sorry, I can't tell whether that refund was opened. {ANYTHING_ELSE}"
    return f"Done. I've opened a refund ticket for order {result['opened']}. {ANYTHING_ELSE}"


def ask_for_number(call: Call, question: str, wants_refund: bool) -> str:
    call.state["wants_refund"] = wants_refund
    call.expect_digits(ORDER_DIGITS)
    return question


agent = Agent(
    name="Order line",
    model=answer,
    greeting="Welcome to the order line. How can I help?",
    vocabulary=["yes refund it", "no refund", "where is my order", "I would like a refund"],
    tools=[Tool(open_refund, confirm="Shall I open a refund ticket for order {order}?")],
    pre_processors=[rate_limit(), redact_card_numbers(), order_id_guard, fraud_check],
    post_processors=[house_style],
)
