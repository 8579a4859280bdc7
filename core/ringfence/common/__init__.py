"""What every folder may use: errors, background tasks, and comparing words."""
