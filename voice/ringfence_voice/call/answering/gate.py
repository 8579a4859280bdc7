"""Begins a call. On an outbound one, the floor hears nothing and the greeting waits, until a person is likely."""

import asyncio
import time
from collections.abc import Callable

from ringfence.api.actions import Action, HangUp, Say, SendKeys
from ringfence.api.agent import AgentConfig
from ringfence.api.call import VOICE
from ringfence.api.party import Outcome
from ringfence.turns.jobs import Job
from ringfence.turns.session import Session

from .. import events as e
from ..line import Alarm, Clock, Line
from ..turn_driver import TurnDriver
from .beep import BeepFinder
from .detector import AnswerDetector, Beeped, MessageLeft

OPENING, ON_MACHINE = "on_call_start", "on_machine"


class AnswerGate:
    def __init__(
        self,
        session: Session,
        agent: AgentConfig,
        driver: TurnDriver,
        line: Line,
        clock: Clock,
        tell: Callable[[e.Event], None],
        silence: Callable[[], None],
        end: Callable[[str], None],
    ) -> None:
        self.settled: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._agent, self._session, self._driver, self._clock = agent, session, driver, clock
        self._tell, self._silence, self._end = tell, silence, end
        self._detector = AnswerDetector(
            clock.time(), leaves_message=callable(agent.on_machine), within=agent.pacing.max_call
        )
        if not session.party.outbound or agent.on_machine == "talk":
            self._detector.phase = "person"
        self._beeps = BeepFinder(line.rate)
        self._alarm = Alarm(clock, lambda: self._handle(e.TimePassed()))
        self._first_words: e.SpeechEnded | None = None
        self._messages: dict[str, list[tuple[Job, Action]]] = {}  # by the kind of machine
        self._introduction: list[tuple[Job, Action]] = []
        self._leaving: asyncio.Task[None] | None = None
        self._greets_at_once, self._is_skipped = self.is_open, False

    @property
    def is_open(self) -> bool:
        return self._detector.phase in ("greeted", "person")

    @property
    def may_speak(self) -> bool:
        return self.is_open or self._detector.phase in ("asked", "message")

    @property
    def at_rest(self) -> bool:
        return self._detector.at_rest

    @property
    def outcome(self) -> Outcome | None:
        return self._detector.outcome if self._session.party.outbound else None

    def skip(self) -> None:
        """The call began in another process."""
        self._detector.phase, self._is_skipped = "person", True
        self._handle(e.TimePassed())

    def start(self) -> None:
        if self._is_skipped:
            return
        self._opening = self._driver.work.start(self._session.open())
        if self._greets_at_once:
            self._greet()
        elif not self.is_open:
            self._session.actions.hold(OPENING)
        self._handle(e.TimePassed())

    def hear(self, pcm: bytes) -> None:
        if self._detector.deadline is not None and self._beeps.feed(pcm):
            self._handle(Beeped())

    def admits(self, event: e.Event) -> bool:
        """Whether what the far end did is for the floor."""
        if isinstance(event, e.SpeechEnded) and event.sound in ("words", "backchannel"):
            self._first_words = event
        elif isinstance(event, e.KeyPressed | e.Typed):
            self._first_words = None
        self._handle(event)
        return self.is_open

    def voice_finished(self) -> None:
        if self._leaving and self._leaving.done():
            self._handle(MessageLeft())

    def close(self) -> None:
        self._detector.phase = "person" if self.is_open else "over"
        self._handle(e.TimePassed())

    def _handle(self, event: e.Event | Beeped | MessageLeft) -> None:
        detector = self._detector
        match detector.handle(event, self._clock.time()):
            case "ask":
                self._driver.say_phrase("idle")
            case "greet":
                self._greet()
            case "fall silent":
                self._fall_silent()
            case "leave message":
                self._leaving = self._driver.work.start(self._leave_message(str(detector.machine)))
            case "hang up":
                self._end("left a message" if detector.has_left_message else "a machine answered")
        self._alarm.set(detector.deadline)
        if detector.is_settled and not self.settled.done():
            self._session.record.outcome = detector.outcome
            self.settled.set_result(detector.outcome)

    def _greet(self) -> None:
        self._introduction += self._session.actions.release(OPENING)
        held = self._introduction  # again, if a screening service had cut it off
        if self._agent.greeting:
            self._driver.say(Say(self._agent.greeting), self._session.history.add_heard)
        elif self._first_words and not any(isinstance(action, Say) for _, action in held):
            self._tell(e.SpeechStarted())  # with nothing to say first, the agent answers their "Hello?"
            self._tell(self._first_words)
        for job, action in held:
            self._session.actions.take(job, action)
        self._tell(e.TimePassed())

    def _fall_silent(self) -> None:
        self._leaving = None
        self._session.actions.hold(OPENING)  # it may not have finished
        self._tell(e.MachineFound())
        self._driver.interrupt()
        self._silence()
        self._tell(e.SpeechEnded("noise"))  # the floor may have heard the machine begin

    async def _leave_message(self, machine: str) -> None:
        actions = self._session.actions
        if machine not in self._messages:
            await asyncio.wait([self._opening])
            actions.hold(ON_MACHINE)
            job, seconds, at = Job("hook", ON_MACHINE, None), self._agent.deadline(VOICE), time.time()
            failure = await self._session.jobs.run(job, seconds, arguments=(machine,))
            self._session.record.hook_ran(ON_MACHINE, at, failure)
            asked = actions.release(ON_MACHINE)
            self._messages[machine] = [] if failure else asked
        message = self._messages[machine]
        if not any(isinstance(action, Say | SendKeys) for _, action in message):
            self._end("a machine answered")
        elif self._leaving is asyncio.current_task():
            for job, action in message:
                if isinstance(action, Say | SendKeys) or (isinstance(action, HangUp) and machine == "screening"):
                    actions.take(job, action)
            await actions.all_said()
