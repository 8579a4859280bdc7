"""Agents that share a server. Each says who it is, and notes what it does in the file that LEDGER names."""

import os

from ringfence import Agent, Block, Proceed, preprocessor, text_of


def note(line):
    if ledger := os.environ.get("LEDGER"):
        with open(ledger, "a") as file:
            print(line, file=file)


def department(name, refused, **options):
    @preprocessor(name=f"{name}-guard")
    def guard(user, messages, channel):
        return Block("Not here.") if refused in text_of(messages) else Proceed()

    def model(conversation):
        note(reply := f"The {name} heard {conversation[-1]['content']}.")
        return reply

    return Agent(
        name=name, model=model, pre_processors=[guard], on_call_end=lambda call, reason: note(reason), **options
    )


clinic = department("clinic", "lawsuit", vocabulary=["checkup"])
pharmacy = department("pharmacy", "opioids", vocabulary=["refill"], greeting="Pharmacy here.", language="en-GB")
