"""One call: who speaks when, the keypad, the agent's speech, and what joins them."""
