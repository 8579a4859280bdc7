"""Models, and running any of them under deadlines."""
