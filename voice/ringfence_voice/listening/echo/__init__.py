"""Taking the agent's own voice out of what the line sends back."""
