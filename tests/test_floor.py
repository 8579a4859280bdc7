"""Properties of turn-taking that hold for any order of events."""

from hypothesis import given, settings
from hypothesis import strategies as st

from ringfence import Pacing
from ringfence.api.actions import EnterPrivately, Expect, HangUp, Transfer
from ringfence_voice.call import events as e
from ringfence_voice.call.floor import Floor

EVENTS = st.one_of(
    st.builds(e.SpeechStarted, st.sampled_from([0.0, 5.0])),
    st.builds(
        e.SpeechEnded,
        st.sampled_from(["words", "backchannel", "unclear", "noise", "lost"]),
        st.sampled_from(["hi", "12"]),
    ),
    st.builds(e.KeyPressed, st.sampled_from("12#")),
    st.builds(e.TurnSettled, st.integers(0, 4), st.booleans()),
    st.builds(e.ReplyStarted, st.integers(0, 4)),
    st.sampled_from([e.Typed("hi"), e.VoiceStarted(), e.VoiceFinished(), e.TimePassed(), Expect(2)]),
    st.sampled_from([e.Held(True), e.Held(False), e.Dismissed(), e.TransferFailed()]),
    st.sampled_from([HangUp(), Transfer("+15550100"), EnterPrivately("m:f", 2)]),
)
SCRIPTS = st.lists(st.tuples(st.sampled_from([0, 0.1, 2, 15]), EVENTS), max_size=40)


def tell(floor, event, now):
    """As a call does, which answers each Commit."""
    commands = floor.handle(event, now)
    for commit in [each for each in commands if isinstance(each, e.Commit)]:
        commands += tell(floor, e.Committed(commit.turn), now)
    return commands


def play(script):
    floor, now, steps = Floor(Pacing(), 0, can_transfer=True), 0, []
    for delay, event in script:
        now += delay
        was_private = floor.entries.private is not None
        steps.append((was_private, event, tell(floor, event, now)))
    return floor, now, steps


@given(SCRIPTS)
@settings(max_examples=400)
def test_turns_are_numbered_in_order_and_nothing_follows_the_end(script):
    commands = [command for *_, some in play(script)[2] for command in some]
    turns = [command.turn for command in commands if isinstance(command, e.Answer | e.AnswerPrivately)]
    assert turns == list(range(1, len(turns) + 1))
    assert not any(isinstance(command, e.End) and not command.transfer for command in commands[:-1])


@given(SCRIPTS)
@settings(max_examples=400)
def test_no_digits_reach_the_chain_during_private_entry(script):
    for was_private, _, commands in play(script)[2]:
        assert not (was_private and any(isinstance(each, e.Answer) and each.text.isdigit() for each in commands))


@given(SCRIPTS)
@settings(max_examples=400)
def test_a_caller_who_falls_silent_is_never_left_paused_or_on_the_line(script):
    floor, now, steps = play([*script, (0, e.SpeechEnded("noise")), (0, e.Held(False))])
    commands = [command for *_, some in steps for command in some]
    for _ in range(40):
        turns = [command.turn for command in commands if isinstance(command, e.Answer | e.AnswerPrivately)]
        commands += tell(floor, e.TurnSettled(max(turns, default=0)), now) + tell(floor, e.VoiceFinished(), now)
        now = max(now, min(floor.deadline or now, now + 20))
        commands += tell(floor, e.TimePassed(), now)
    assert floor.ended and floor.deadline is None
    assert [each for each in commands if isinstance(each, e.PauseSpeech | e.ResumeSpeech)][-1:] != [e.PauseSpeech()]
