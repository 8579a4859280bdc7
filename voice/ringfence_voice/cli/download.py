"""`ringfence download`: loads each model once, which fetches it and builds what is kept beside it.

No service is contacted, so it needs no keys.
"""

import argparse
from contextlib import aclosing, closing

from ringfence.runtime.runtime import Runtime

from ..call.settings import SpeechSettings
from ..call.speech_engines import SpeechEngines, fitted_to, vocabulary_of
from ..common.downloads import cache_folder
from ..stt.paired import name_of


async def run(args: argparse.Namespace) -> int:
    def report(part: str, name: str) -> None:
        print(f"{part + ':':<17} {name}", file=args.output, flush=True)

    async with aclosing(Runtime.load(args.named_agent or args.agent, None)) as runtime:
        agent, vocabulary = runtime.agent, vocabulary_of(runtime)
    with closing(SpeechEngines(SpeechSettings.read(vars(args)), vocabulary)) as engines:
        recognizer = fitted_to(engines.recognizer(agent), vocabulary)
        report("Recognizer", name_of(recognizer))
        synthesizer = engines.synthesizer(agent)
        report("Voice", type(synthesizer).__name__)
        if local := engines.local_synthesizer(synthesizer, agent.language or recognizer.language):
            report("Local voice", type(local).__name__)
        if (second := engines.detectors(agent).second_opinion) and second.language == recognizer.language:
            report("Second opinion", name_of(second.load_now()))
    print(f"All are ready. Downloads are kept in {cache_folder()}.", file=args.output)
    return 0
