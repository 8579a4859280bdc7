import pytest

from ringfence import Agent


@pytest.mark.parametrize(
    ("given", "kept"),
    [("es", "es"), ("FR", "fr"), ("pt_br", "pt-BR"), ("es-419", "es-419"), ("cn", "zh"), (None, None)],
)
def test_a_language_is_kept_in_its_usual_form(given, kept):
    assert Agent(model=str, language=given).language == kept


@pytest.mark.parametrize("given", ["Spanish", "", "xx", "spa", "es-", "es\n", 7, ["es"]])
def test_what_is_no_language_is_refused(given):
    with pytest.raises((TypeError, ValueError), match=r"`language` takes (a language's code|a string or None)"):
        Agent(model=str, language=given)
