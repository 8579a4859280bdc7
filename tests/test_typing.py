"""What a browser can tell the floor that a phone cannot: that the caller is typing, and that they took a key back."""

from ringfence import Pacing
from ringfence_voice.call import events as e
from ringfence_voice.call.floor import Floor


def test_typing_puts_off_the_idle_prompt_and_the_goodbye():
    floor = Floor(Pacing(idle_after=10), 0)
    for now in (10, 25):
        assert floor.handle(e.TimePassed(), now) == [e.SayPhrase("idle")]
        floor.handle(e.VoiceFinished(), now + 1)
        floor.handle(e.Typing(), now + 5)
        assert floor.deadline == now + 15


def test_an_erased_key_is_no_part_of_the_entry_and_restarts_its_gap():
    floor = Floor(Pacing(key_gap=3, idle_after=10), 0)
    for event in (e.KeyErased(), e.KeyPressed("9"), e.KeyErased()):
        assert floor.handle(event, 1) == []
    assert floor.deadline == 11
    for now, event in enumerate((e.KeyPressed("1"), e.KeyPressed("2"), e.KeyErased()), 2):
        floor.handle(event, now)
    assert floor.deadline == 7
    assert [each.text for each in floor.handle(e.TimePassed(), 7) if isinstance(each, e.Answer)] == ["1"]
