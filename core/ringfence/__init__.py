"""Guards around a model that fail closed on a call. This package is text in, text out."""

from contextlib import AbstractContextManager
from pathlib import Path

from .api.agent import Language, Pacing
from .api.call import Call, Input, current_call
from .api.data import Data, Entry
from .api.mcp import MCPServer
from .api.messages import ChatMessage, FileMessage, ImageMessage, TextMessage, text_of
from .api.model import Conversation
from .api.on_failure import OnFailure
from .api.phrases import Phrases
from .api.processors import PostProcessor, PreProcessor, postprocessor, preprocessor
from .api.reply import Reply
from .api.results import Block, PostProcessorResult, PreProcessorResult, Proceed, Rewrite
from .api.scope import Lua, env
from .api.tools import Tool, ToolCall
from .api.user import User
from .api.webhook import Webhook
from .common.errors import RingfenceError, StoreConflict, StoreError
from .models.openai import OpenAIModel
from .runtime.agent import Agent
from .versions.processor_chain import PostProcessorOverride, PreProcessorOverride

LuaAgent = Agent
LuaPreprocessor = PreProcessor
LuaPostprocessor = PostProcessor


def open_store(agent: Agent | str | Path | None) -> AbstractContextManager[None]:
    """Lets a script or a unit test use `Data` and `User`. With None, the store is empty and is thrown away."""
    from .runtime.embedding import using_store

    return using_store(agent)


__all__ = [
    "Agent", "Block", "Call", "ChatMessage", "Conversation", "Data", "Entry", "FileMessage", "ImageMessage", "Input",
    "Language", "Lua", "LuaAgent", "LuaPostprocessor", "LuaPreprocessor", "MCPServer", "OnFailure", "OpenAIModel",
    "Pacing", "Phrases", "PostProcessor", "PostProcessorOverride", "PostProcessorResult", "PreProcessor",
    "PreProcessorOverride", "PreProcessorResult", "Proceed", "Reply", "Rewrite", "RingfenceError", "StoreConflict",
    "StoreError", "TextMessage", "Tool", "ToolCall", "User", "Webhook", "current_call", "env", "open_store",
    "postprocessor", "preprocessor", "text_of",
]  # fmt: skip
