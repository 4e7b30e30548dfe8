"""The way in which a program gives up."""


class ToolError(Exception):
    """The end of a program that has failed. `dispatch` prints the message to stderr, and exits with 1."""
