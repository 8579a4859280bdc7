"""What English words say about a turn."""

FILLERS = frozenset("ah aha eh em er erm ha hm hmm huh hum m mhm mm mmm oh ugh uh uhm um".split())
# What a recognizer makes of a cough or a knock.
NOISE_WORDS = FILLERS | frozenset("a an and he her him i if in is it of that the them to up".split())
SHORT_ANSWERS = frozenset("a her him in them up".split())  # those of them that can answer a question
BACKCHANNELS = FILLERS | frozenset("alright cool good great ok okay right sure yeah yep yes yup".split())
BACKCHANNEL_PHRASES = frozenset(("i see", "got it", "all right", "go on", "thank you", "thanks"))
HALTS = frozenset("agent cancel help no operator repeat sorry stop wait what".split())
PLAIN_ANSWERS = {"yeah": "yes", "yep": "yes", "yup": "yes", "nope": "no", "nah": "no", "know": "no"}
NEGATIONS = frozenset("except neither never no nor not t without".split())  # "t" is the end of "don't"
# A sentence hardly ever ends on these.
DANGLING = FILLERS | frozenset(
    """a although an and because but every from he's i i'd i'll i'm i've if into is it's its let's my of or our she's
    than that's the their there's they they're to unless very wanna we we'd we'll we're whether with without you're
    your""".split()
)
# What a recognizer writes for letters that are being spelt out.
LETTERS = frozenset("aitch bee cue dee eff el em en ess ex gee jay kay pee vee zed zee".split())
SPELLING = frozenset(("spell", "spelled", "spelling", "spelt"))
# Words of grammar. A sentence can end on these, but more often goes on.
DOUBTFUL = frozenset(
    """about also am another any are as at be been between by can could did do does each few first for had has have how
    in just last like may me more next not number on one other same second several should so some such then third was
    well were what when where which who will would""".split()
)
