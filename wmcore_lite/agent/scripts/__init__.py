"""Jobs' `pre` and `post` commands. A process of its own runs them, and the cycles act on their results."""
