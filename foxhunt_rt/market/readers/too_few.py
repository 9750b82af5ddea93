"""Errors that are fatal to one instrument, but not to those that are loaded with it."""

from foxhunt_rt.errors import InputError


class TooFewBarsError(InputError):
    """There are too few to read."""


class EmptyFileError(TooFewBarsError):
    """It has not even a header."""


class AmbiguousDatesError(TooFewBarsError):
    """No date shows whether the day or the month comes first."""
