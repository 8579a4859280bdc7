"""An agent that is running: on a server, or inside a program of the user's."""
