"""Streaming naive Bayes monitoring for dam sensors."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamnb.bayes import BernoulliNB, GaussianNB, MultinomialNB, TokenNB

__version__ = "0.1.0"
__all__ = ["BernoulliNB", "GaussianNB", "MultinomialNB", "TokenNB", "__version__"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that a command that needs no numpy does not wait for it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from streamnb import bayes

    return getattr(bayes, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
