"""Naive Bayes estimators that learn from batches or one row at a time. They need only numpy."""

from streamnb.bayes.bernoulli import BernoulliNB
from streamnb.bayes.gaussian import GaussianNB
from streamnb.bayes.multinomial import MultinomialNB
from streamnb.bayes.tokens import TokenNB

__all__ = ["BernoulliNB", "GaussianNB", "MultinomialNB", "TokenNB"]
