"""An order line with no LLM: a plain function answers. `ringfence demo` serves it; copy it to begin your own."""

import re

from ringfence import (
    Agent,
    Block,
    Call,
    ChatMessage,
    Conversation,
    Proceed,
    Rewrite,
    User,
    current_call,
    postprocessor,
    preprocessor,
    text_of,
)
from ringfence.guards import rate_limit, redact_card_numbers

ORDER_DIGITS = 6
ORDER_NUMBER = re.compile(rf"\b\d{{{ORDER_DIGITS}}}\b")
SAMPLE_ORDERS = {"123456": "was delivered on Monday", "482913": "has shipped, and should arrive on Friday"}
MENU = "I can check an order, or open a refund ticket. Which would you like?"


@preprocessor(priority=20)
def order_id_guard(user: User, messages: list[ChatMessage], channel: str) -> Proceed | Block:
    """Ask for an order number before the model sees a refund request."""
    text = text_of(messages)
    if re.search("refund", text, re.IGNORECASE) and not re.search(r"\b\d{6,}\b", text):
        current_call().state["wants"] = "refund"
        current_call().expect_digits(ORDER_DIGITS)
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


def answer(conversation: Conversation) -> str:
    call, text = current_call(), str(conversation[-1]["content"]).lower()
    words = set(re.findall(r"[\w']+", text))
    if order := call.state.pop("confirming", None):
        if words & {"no", "nope", "not", "don't", "cancel"}:
            return "All right, I've left that order as it is. Anything else?"
        if words & {"yes", "yeah", "yep", "sure", "correct", "okay"}:
            return open_refund(order)
    if "refund" in text:
        call.state["wants"] = "refund"
    if number := ORDER_NUMBER.search(text):
        return about_order(call, number[0])
    if re.search(r"\d{3}", text) or words & {"order", "check", "status", "where", "delivery", "package"}:
        call.expect_digits(ORDER_DIGITS)
        return "Please say, or key in, your six digit order number."
    if words & {"bye", "goodbye", "nothing"} or words <= {"no", "thanks", "thank", "you", "that's", "all"}:
        call.hang_up()
        return "Thanks for calling. Goodbye."
    return MENU


def about_order(call: Call, order: str) -> str:
    if order not in SAMPLE_ORDERS:
        call.expect_digits(ORDER_DIGITS)
        return f"I can't find order {order}. Could you give me the number again?"
    if call.state.pop("wants", None) == "refund":
        call.state["confirming"] = order
        call.expect_yes_or_no()
        return f"Shall I open a refund ticket for order {order}?"
    return f"Order {order} {SAMPLE_ORDERS[order]}. Anything else?"


def open_refund(order: str) -> str:
    """Where a call to your order system would go."""
    return f"Done. I've opened a refund ticket for order {order}. Anything else?"


agent = Agent(
    name="Order line",
    model=answer,
    greeting="Welcome to the order line. How can I help?",
    pre_processors=[rate_limit(), redact_card_numbers(), order_id_guard, fraud_check],
    post_processors=[house_style],
)
