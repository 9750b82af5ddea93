"""The errors that a user can cause and cure."""


class InputError(ValueError):
    """Bad data, settings or paths. The message names the cause and the remedy."""
