"""Who has answered an outbound call, and what the agent may say to them."""
