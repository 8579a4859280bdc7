"""One call's view of an agent, in which parts can be broken and the model's requests are kept."""

import copy
from collections.abc import Callable
from typing import Any

from ringfence import Conversation, RingfenceError
from ringfence.api.actions import Action
from ringfence.api.model import Model
from ringfence.api.party import Party
from ringfence.common.failure import Failure
from ringfence.models.running import name_of
from ringfence.models.streaming import takes_tools
from ringfence.runtime.runtime import Runtime
from ringfence.store import Store
from ringfence.workers.pool import WorkerPool
from ringfence.workers.wire import Message

from .faults import BYPASS, FAULTS, STALLS, break_model

MODEL = "model"
SHORT_DEADLINE_S = 0.1


def breakable_runtime(reference: str) -> Runtime:
    return Runtime.load(reference, entry="ringfence_voice.testing.faults")


class SabotagedRuntime(Runtime):
    """Shares a started runtime's fork server."""

    def __init__(self, shared: Runtime, model: Model | None, max_deadline: float | None, store: Store | None) -> None:
        vars(self).update(vars(shared), store=store or shared.store)
        self.forget_users()
        self.requests: list[Conversation] = []
        self.faults: dict[tuple[str, str], str] = {}
        self.max_deadline = max_deadline
        self._model = model or shared.agent.model
        self._model_timeout = min(shared.agent.model_timeout, max_deadline or shared.agent.model_timeout)
        self.agent = copy.copy(shared.agent)
        self.agent.model, self.agent.model_timeout = self._ask, self._model_timeout
        if shared.agent.fallback_model is not None:
            self.agent.fallback_model = self._watched(shared.agent.fallback_model)

    def sabotage(self, name: str, fault: str, kind: str | None) -> None:
        part = self._find(name, kind)
        if fault not in FAULTS and not (fault == BYPASS and part[0].endswith("processor")):
            raise RingfenceError(f"There is no fault {fault!r}. There are: {', '.join(FAULTS)}.")
        self.faults[part] = fault
        self._set_model_deadline()

    def mend(self) -> None:
        self.faults.clear()
        self._set_model_deadline()

    def _find(self, name: str, kind: str | None) -> tuple[str, str]:
        agent = self.agent
        parts = [
            *(("preprocessor", each.name) for each in agent.pre_processors),
            *(("postprocessor", each.name) for each in agent.post_processors),
            *(("tool", each) for each in agent.tools_by_name),
            (MODEL, MODEL),
        ]
        found = [part for part in parts if part[1] == name and kind in (None, part[0])]
        if len(found) > 1:
            raise RingfenceError(f"{name!r} names a {found[0][0]} and a {found[1][0]}. Say which with kind=.")
        if not found:
            raise RingfenceError(f"The agent has nothing named {name!r}. It has: {', '.join(n for _, n in parts)}.")
        return found[0]

    def _set_model_deadline(self) -> None:
        stalls = self.faults.get((MODEL, MODEL)) in STALLS
        is_short = stalls and self.agent.fallback_model is None  # which shares the deadline
        self.agent.model_timeout = SHORT_DEADLINE_S if is_short else self._model_timeout

    def _ask(self, conversation: Conversation, **tools: Any) -> Any:
        fault = self.faults.get((MODEL, MODEL))
        model = (
            (lambda _: break_model(fault, self.agent.model_timeout + 2 * SHORT_DEADLINE_S)) if fault else self._model
        )
        return self._watched(model)(conversation, **tools)

    def _watched(self, model: Model) -> Model:
        def ask(conversation: Conversation, **tools: Any) -> Any:
            self.requests.append(copy.deepcopy(conversation))
            return model(conversation, **(tools if takes_tools(model) else {}))

        ask.__name__ = name_of(model)
        return ask

    def new_pool(self, party: Party) -> WorkerPool:
        return _SabotagedPool(self, party.call_id)


class _SabotagedPool(WorkerPool):
    def __init__(self, runtime: SabotagedRuntime, call_id: str) -> None:
        super().__init__(runtime.rollout.fork_server_for, call_id, runtime.store.serve)
        self._runtime = runtime

    async def run(self, job: Message, seconds: float, on_action: Callable[[Action], None]) -> Message | Failure:
        seconds = min(seconds, self._runtime.max_deadline or seconds)
        if fault := self._runtime.faults.get((job["kind"], job["name"])):
            job, seconds = job | {"fault": fault}, min(seconds, SHORT_DEADLINE_S) if fault in STALLS else seconds
        return await super().run(job, seconds, on_action)
