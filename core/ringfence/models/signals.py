"""What a model's stream says besides its reply. Each is also empty text, so code that wraps a model passes it on."""


class Signal(str):
    __slots__ = ()


THINKING = Signal()  # the model is at work on something that is not to be said
CUT_SHORT = Signal()  # the server ended the reply before the model had
WAS_THOUGHT = Signal()  # all the text so far has turned out to be the model's thoughts
