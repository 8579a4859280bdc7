"""An agent that is ready to take turns."""

from collections import OrderedDict, deque

from .context import RECENT_TURNS
from .loading import load_agent
from .models.openai import OpenAIModel
from .session import Party, Session
from .workers.crew import Crew
from .workers.spawner import Spawner

REMEMBERED_USERS = 10_000


class Runtime:
    """Loads `app.py:agent` or `module:agent`, here and in its workers."""

    def __init__(self, reference: str, spawner: Spawner | None = None) -> None:
        self.spawner = spawner or Spawner(reference)
        self._turn_times: OrderedDict[str, deque[float]] = OrderedDict()
        self.agent = load_agent(reference)
        self.spawner.launch()

    async def start(self) -> None:
        """Wait until the workers can run the agent too."""
        if isinstance(self.agent.model, OpenAIModel):
            self.agent.model.connect()
        await self.spawner.ready()

    async def aclose(self) -> None:
        self.spawner.close()
        if isinstance(self.agent.model, OpenAIModel):
            await self.agent.model.close()

    def session(self, channel: str, party: Party | None = None) -> Session:
        """Begin a conversation. Whoever does must close it."""
        party = party or Party()
        times = self._turn_times.setdefault(party.identity, deque(maxlen=RECENT_TURNS))
        self._turn_times.move_to_end(party.identity)
        if len(self._turn_times) > REMEMBERED_USERS:
            self._turn_times.popitem(last=False)
        return Session(self.agent, self.hire_crew(party), channel, party, times)

    def hire_crew(self, party: Party) -> Crew:
        return Crew(self.spawner, party.call_id)
