"""Which processors run, at which version, and in what order."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from ..api.agent import AgentConfig
from ..api.on_failure import OnFailure
from ..api.processors import Processor

PRE, POST = "preprocessor", "postprocessor"
OPTIONS = ("description", "priority", "timeout", "required", "async_", "listen_for", "look_ahead", "on_failure")


@dataclass(frozen=True)
class PreProcessorOverride:
    """Has a sandbox run the working copy of a preprocessor in place of the deployed one."""

    preprocessor_id: str
    sandbox_id: str


@dataclass(frozen=True)
class PostProcessorOverride:
    postprocessor_id: str
    sandbox_id: str


Override = PreProcessorOverride | PostProcessorOverride


@dataclass(frozen=True)
class ProcessorInfo:
    """A processor as the server knows it, which is without its code."""

    kind: str
    name: str
    description: str = ""
    priority: float = 100
    timeout: float | None = None
    required: bool = False
    async_: bool = False
    listen_for: Sequence[str] = ()
    look_ahead: int | None = None
    version: str | None = None  # None for the working copy
    snapshot: str | None = None
    on_failure: OnFailure | None = None

    def __post_init__(self) -> None:
        if isinstance(stored := vars(self)["on_failure"], dict):  # as `options` gave it
            object.__setattr__(self, "on_failure", OnFailure(**stored))

    @classmethod
    def of(cls, kind: str, processor: Processor) -> Self:
        return cls(kind, processor.name, **{key: value for key, value in vars(processor).items() if key in OPTIONS})

    @property
    def options(self) -> dict[str, Any]:
        """As JSON. `on_failure` is left out unless it is set, since an older server on the same store refuses it."""
        return {key: value for key, value in asdict(self).items() if key in OPTIONS and (value or key != "on_failure")}

    def __str__(self) -> str:
        return f"{self.name} ({self.version or 'as written'})"


@dataclass(frozen=True)
class Deployment:
    kind: str
    name: str
    active: bool
    info: ProcessorInfo | None  # None if no version is deployed


@dataclass(frozen=True)
class ProcessorChain:
    active: tuple[ProcessorInfo, ...]
    deactivated: tuple[ProcessorInfo, ...] = ()

    def of_kind(self, kind: str) -> list[ProcessorInfo]:
        return [info for info in self.active if info.kind == kind]

    @property
    def listen_for(self) -> list[str]:
        return [phrase for info in self.active for phrase in info.listen_for]

    @property
    def snapshots(self) -> set[str | None]:
        return {info.snapshot for info in self.active}


def declared(agent: AgentConfig) -> list[ProcessorInfo]:
    kinds = ((PRE, agent.pre_processors), (POST, agent.post_processors))
    return [ProcessorInfo.of(kind, processor) for kind, processors in kinds for processor in processors]


def overrides_for(agent: AgentConfig, sandbox_id: str) -> list[Override]:
    kinds: dict[str, type[Override]] = {PRE: PreProcessorOverride, POST: PostProcessorOverride}
    return [kinds[info.kind](info.name, sandbox_id) for info in declared(agent)]


def compose(
    written: Iterable[ProcessorInfo], deployed: Iterable[Deployment] = (), overrides: Sequence[Override] = ()
) -> ProcessorChain:
    """What is written runs until a version is deployed over it or it is deactivated: no store means no fewer guards."""
    infos = {(info.kind, info.name): info for info in written}
    overridden = {
        (PRE, each.preprocessor_id) if isinstance(each, PreProcessorOverride) else (POST, each.postprocessor_id)
        for each in overrides
    }
    off = set()
    for deployment in deployed:
        if (key := (deployment.kind, deployment.name)) not in overridden:
            if deployment.info:
                infos[key] = deployment.info
            if not deployment.active:
                off.add(key)
    ordered = sorted(infos.items(), key=lambda item: item[1].priority)
    return ProcessorChain(
        tuple(info for key, info in ordered if key not in off),
        tuple(info for key, info in ordered if key in off),
    )
