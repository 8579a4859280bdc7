import pytest
from hypothesis import given
from hypothesis import strategies as st

from ringfence_voice.language.sentences import MAX_CHARS, Sentences, sentences_in
from ringfence_voice.language.speakable import speakable


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("## **Total:** `$3.50` 🎉", "Total: 3 dollars and 50 cents"),
        ("- £1, -€0.05 or $2.5 million", "1 pound, minus 5 cents or 2.5 million dollars"),
        ("See [our help](https://a.example/x) _now_.", "See our help now."),
        ("Go to https://www.example.com/help?x=1.", "Go to example dot com slash help."),
        ("Mail a_b@example.com", "Mail a underscore b at example dot com"),
        ("Order #482913, for 12,000 miles in 2027.", "Order number 4 8 2, 9 1 3, for 12,000 miles in 2027."),
        ("Call 415-555-0137.", "Call 4 1 5, 5 5 5, 0 1 3 7."),
        ("Dr. Lee is in.", "Doctor Lee is in."),
        ("👍🏽 ---", ""),
    ],
)
def test_replies_are_made_speakable(written, spoken):
    assert speakable(written, "en") == spoken


def test_speakable_adds_no_english_to_other_languages():
    assert speakable("**Preis:** 3,50 € 🎉", "de") == "Preis: 3,50 €"


def test_sentences_are_not_cut_at_amounts_titles_or_list_numbers():
    text = "Dr. Lee charges $3.50. Ask J. Smith!\n1. Call us. Okay?"
    assert sentences_in(text) == ["Dr. Lee charges $3.50.", "Ask J. Smith!", "1. Call us.", "Okay?"]


def test_only_a_long_first_clause_goes_ahead_alone():
    clause = "I have looked at your account for you,"
    assert sentences_in(f"{clause} and it is fine. {clause} again.") == [clause, "and it is fine.", f"{clause} again."]
    assert sentences_in("Well, yes.") == ["Well, yes."]


@given(st.lists(st.text("ab .!\n,3$D", max_size=200)))
def test_sentences_do_not_depend_on_how_the_stream_was_cut(pieces):
    stream = Sentences()
    sentences = [sentence for piece in pieces for sentence in stream.add(piece)] + stream.finish()
    assert sentences == sentences_in("".join(pieces))
    assert "".join("".join(sentences).split()) == "".join("".join(pieces).split())
    assert all(len(sentence) <= MAX_CHARS for sentence in sentences)


@given(st.text())
def test_any_text_can_be_made_speakable(text):
    assert not set(speakable(text, "en")) & set("*#`[]<>\0")
