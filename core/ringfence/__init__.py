"""Guards around a model that fail closed on a call. This package is text in, text out."""

from contextlib import AbstractContextManager
from pathlib import Path

from .agent import Agent, Pacing, Phrases
from .context import Call, Input, current_call
from .data import Data, Entry
from .errors import RingfenceError, StoreConflict, StoreError
from .messages import ChatMessage, FileMessage, ImageMessage, TextMessage, text_of
from .models import Conversation
from .models.openai import OpenAIModel
from .processors import PostProcessor, PreProcessor, postprocessor, preprocessor
from .results import Block, PostProcessorResult, PreProcessorResult, Proceed, Rewrite
from .scope import Lua, env
from .text import Reply
from .tools import Tool, ToolCall
from .user import User
from .versions.lineup import PostProcessorOverride, PreProcessorOverride

LuaAgent = Agent
LuaPreprocessor = PreProcessor
LuaPostprocessor = PostProcessor


def open_store(agent: Agent | str | Path | None) -> AbstractContextManager[None]:
    """Lets a script or a unit test use `Data` and `User`. With None, the store is empty and is thrown away."""
    from .embedding import using_store

    return using_store(agent)


__all__ = [
    "Agent", "Block", "Call", "ChatMessage", "Conversation", "Data", "Entry", "FileMessage", "ImageMessage", "Input",
    "Lua", "LuaAgent", "LuaPostprocessor", "LuaPreprocessor", "OpenAIModel", "Pacing", "Phrases", "PostProcessor",
    "PostProcessorOverride", "PostProcessorResult", "PreProcessor", "PreProcessorOverride", "PreProcessorResult",
    "Proceed", "Reply", "Rewrite", "RingfenceError", "StoreConflict", "StoreError", "TextMessage", "Tool", "ToolCall",
    "User", "current_call", "env", "open_store", "postprocessor", "preprocessor", "text_of",
]  # fmt: skip
