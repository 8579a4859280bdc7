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
        print(f"{part + ':':<19} {name}", file=args.output, flush=True)

    async with aclosing(Runtime.load(args.named_agent or args.agent, None)) as runtime:
        agent, vocabulary = runtime.agent, vocabulary_of(runtime)
    with closing(SpeechEngines(SpeechSettings.read(vars(args)), vocabulary)) as engines:
        heard = set()
        for tag in (None, *agent.languages):
            recognizer = fitted_to(engines.recognizer(agent, tag), vocabulary)
            heard.add(recognizer.language)
            language = tag or agent.language or recognizer.language
            report(f"Recognizer, {language}", name_of(recognizer))
            synthesizer = engines.synthesizer(agent, tag)
            report(f"Voice, {language}", type(synthesizer).__name__)
            if local := engines.local_synthesizer(synthesizer, language):
                report(f"Local voice, {language}", type(local).__name__)
        if (second := engines.detectors(agent).second_opinion) and second.language in heard:
            report("Second opinion", name_of(second.load_now()))
    print(f"All are ready. Downloads are kept in {cache_folder()}.", file=args.output)
    return 0
