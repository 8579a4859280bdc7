"""Guards around a model that fail closed on a call. This package is text in, text out."""

from .agent import Agent, Pacing, Phrases
from .context import Call, Input, User, current_call
from .errors import RingfenceError
from .messages import ChatMessage, FileMessage, ImageMessage, TextMessage, text_of
from .models import Conversation
from .models.openai import OpenAIModel
from .processors import PostProcessor, PreProcessor, postprocessor, preprocessor
from .results import Block, PostProcessorResult, PreProcessorResult, Proceed, Rewrite
from .tools import Tool, ToolCall

LuaAgent = Agent
LuaPreprocessor = PreProcessor
LuaPostprocessor = PostProcessor

__all__ = [
    "Agent", "Block", "Call", "ChatMessage", "Conversation", "FileMessage", "ImageMessage", "Input", "LuaAgent",
    "LuaPostprocessor", "LuaPreprocessor", "OpenAIModel", "Pacing", "Phrases", "PostProcessor", "PostProcessorResult",
    "PreProcessor", "PreProcessorResult", "Proceed", "Rewrite", "RingfenceError", "TextMessage", "Tool", "ToolCall",
    "User", "current_call", "postprocessor", "preprocessor", "text_of",
]  # fmt: skip
