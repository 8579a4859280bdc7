"""An agent that logs what it knows, and transfers to any long number that is keyed."""

import sys
from dataclasses import replace

from ringfence import Agent, Phrases, User, current_call


def model(conversation):
    call, heard = current_call(), [each["content"] for each in conversation if each["role"] == "user"]
    if len(heard[-1]) > 5:
        call.transfer("+" + heard[-1])
        return "Wait."
    if heard[-1] == "9":
        call.send_keys("42#")
        return "Sent."
    call.hang_up()
    known = f"{call.state.get('name')}; {User.current().id}; {call.failed_transfer}; {' '.join(heard)}"
    print(f"{call.id} knows: {known}", file=sys.stderr, flush=True)
    return "Bye."


def open_call(call):
    call.state.setdefault("name", "stranger")


agent = Agent(name="desk", model=model, on_call_start=open_call, phrases=Phrases(no_transfer="No."))
pharmacy = replace(agent, name="pharmacy")
