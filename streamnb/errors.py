"""The one exception that is meant for users."""


class StreamnbError(Exception):
    """A problem the user can mend. The message names the cause, the place and the remedy."""
