"""What users write an agent with."""
