"""The agent that `ringfence demo` serves."""
