import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ringfence_voice.language.english.numbers import with_figures
from ringfence_voice.language.sentences import MAX_CHARS, Sentences, sentences_in
from ringfence_voice.language.speakable import speakable
from ringfence_voice.language.speakable.lexicon import Lexicon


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


def readings():
    """Each line of the files is the written text, an arrow, and the spoken text."""
    for path in sorted(Path(__file__).with_name("spoken_forms").glob("*.txt")):
        for line in path.read_text("utf-8").splitlines():
            if " ⇒ " in line:
                yield path.stem, *line.split(" ⇒ ")


@pytest.mark.parametrize("language", ["en", "en-GB", "es", "es-MX", "fr", "de", "pt", "it"])
def test_text_is_read_as_a_person_reads_it(language):
    expected = {written: spoken for each, written, spoken in readings() if each == language}
    assert expected
    assert {written: speakable(written, language) for written in expected} == expected


@settings(max_examples=60, derandomize=True)
@given(st.integers(0, 10**9), st.text("0123456789", max_size=4), st.booleans(), st.sampled_from(["{:,}", "{}"]))
def test_a_measure_keeps_its_sign_and_every_digit(whole, fraction, is_negative, grouping):
    decimals = f".{fraction}" if fraction else ""
    spoken = speakable(f"It changed by {'-' * is_negative}{grouping.format(whole)}{decimals} kg.", "en")
    assert spoken.startswith(f"It changed by {'minus ' * is_negative}{whole:,}{decimals} kilogram")


@settings(max_examples=60, derandomize=True)
@given(st.integers(3, 10**9), st.sampled_from(["es", "fr", "de", "pt"]))
def test_a_sum_in_words_is_heard_back_as_itself(amount, language):
    spoken = speakable(f"{amount:,} €".replace(",", "."), language)
    assert re.findall(r"\d+", with_figures(spoken, language)) == [str(amount)], spoken


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.text("0123456789", min_size=3, max_size=4), min_size=1, max_size=4), st.sampled_from(" -"))
def test_a_code_keeps_every_digit_in_order(groups, mark):
    spoken = speakable(f"Your code is {mark.join(groups)}.", "en")
    assert re.findall(r"\d+", spoken) == list("".join(groups))


def test_the_start_of_a_sentence_that_went_ahead_still_says_what_kind_a_number_is():
    assert speakable("4821.", "en", before="Here is the PIN:") == "4 8 2 1."
    assert speakable("48213.", "en", before="Your balance, as of today, is:") == "48,213."


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Ask Nguyen, or NGUYEN's aide.", "Ask win, or win's aide."),
        ("The US helps us.", "The U S helps us."),
        ("SQL Server, not SQL or MySQL.", "the server, not sequel or MySQL."),
        ("Your 529 plan has $529.50.", "Your five two nine plan has 529 dollars and 50 cents."),
        ("Learn **C#** at nguyen.com.", "Learn see sharp at win dot com."),
        ("Use qx-a7 now.", "Use Q, X, dash, A, 7 now."),
        ("请去重庆。", "请去虫庆。"),
    ],
)
def test_own_pronunciations_match_whole_words_and_are_not_read_again(written, spoken):
    pronounce = {"Nguyen": "win", "US": "U S", "SQL": "sequel", "SQL Server": "the server", "sequel": "wrong"}
    lexicon = Lexicon(pronounce | {"529": "five two nine", "C#": "see sharp", "重庆": "虫庆"}, spell=["qx-a7"])
    assert speakable(written, "en", [lexicon]) == spoken


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "We open Jan. 5 at noon. |Dial ext. 204, or see No. 5."),
        ("en", "[Lost it? Start here](https://a.example/x?y=1. z) now. |Okay?"),
        ("en", f"[Here. Now](https://a.example/{'x' * 400}) it is. |Bye."),
        ("en", "We close at 5 p.m. |Call tomorrow at 9 a.m. Monday, or 10 a.m. EST."),
        ("en", "Take plan B. |It suits J. K. Lee of the U.S. Bank."),
        ("en", "It is on Elm St. |Your stop is St. Louis, Apt. B."),
        ("en", "It is 5 ft. tall, e.g. Bob's. |The answer is no. |5 is too many."),
        ("hi", "नमस्ते।|आप कैसे हैं?"),
        ("ar", "كيف حالك؟|أنا بخير."),
        ("ur", "ٹھیک ہے۔|شکریہ۔"),  # noqa: RUF001
        ("am", "ሰላም።|እንዴት ነህ፧"),
        ("zh", "你好。|再见。"),
        ("de", "Am 3. Mai kommt z. B. Dr. Lee. |Es sind 20. |Das ist alles."),
        ("es", "La Sra. García dijo que no. |¿Algo más?"),
        ("fr", "Voici M. Dupont ! |Ça va ?"),
    ],
)
def test_a_stream_is_cut_at_sentence_ends_only(language, text):
    stream = Sentences(language)
    sentences = [each for char in text.replace("|", "") for each in stream.add(char)] + stream.finish()
    assert sentences == [each.strip() for each in text.split("|")] == sentences_in(text.replace("|", ""), language)


@pytest.mark.parametrize(
    "text", ["It's for me. ", "No. ", "The answer is no. ", "See you in May. ", "It's OK. ", "That's Bob's. ", "ठीक।"]
)
def test_a_plain_sentence_does_not_wait_for_the_next(text):
    assert Sentences().add(text) == [text.strip()]


def test_sentences_are_not_cut_at_amounts_titles_or_list_numbers():
    text = "Dr. Lee charges $3.50. Ask J. Smith!\n1. Call us. Okay?"
    assert sentences_in(text) == ["Dr. Lee charges $3.50.", "Ask J. Smith!", "1. Call us.", "Okay?"]


def test_only_a_long_first_clause_goes_ahead_alone():
    clause = "I have looked at your account for you,"
    assert sentences_in(f"{clause} and it is fine. {clause} again.") == [clause, "and it is fine.", f"{clause} again."]
    assert sentences_in("Well, yes.") == ["Well, yes."]


@given(st.lists(st.text("aI .!\n,3$D[]()।", max_size=200)))
def test_sentences_do_not_depend_on_how_the_stream_was_cut(pieces):
    stream = Sentences()
    sentences = [sentence for piece in pieces for sentence in stream.add(piece)] + stream.finish()
    assert sentences == sentences_in("".join(pieces))
    assert "".join("".join(sentences).split()) == "".join("".join(pieces).split())
    assert all(len(sentence) <= MAX_CHARS or sentence[0] == "[" for sentence in sentences)


@given(st.text())
def test_any_text_can_be_made_speakable(text):
    assert not set(speakable(text, "en")) & set("*#`[]<>\0")


@settings(max_examples=150, derandomize=True)
@given(
    st.lists(st.sampled_from([*"0123456789 .,:/-–+$€%*#°", "00", "12", "2027", " PM", "h", " May ", " mg", "º", "k"])),
    st.sampled_from(["en", "es", "fr", "de", "pt"]),
)
def test_no_jumble_of_figures_breaks_a_rule_or_leaves_a_mask(parts, language):
    assert all(ord(char) < 0xF0000 for char in speakable("".join(parts), language))


def test_links_that_never_close_are_passed_on():
    text = "[a]((" * 200  # a backtracking pattern would never get to the end of this
    assert "".join(sentences_in(text)) == text
