"""What scikit-learn and River ask of an estimator, without depending on either."""

import inspect
import sys
from abc import ABC
from importlib import import_module
from typing import Any, Self


class NotFittedError(ValueError, AttributeError):
    """An AttributeError too, so that `hasattr(model, "classes_")` is false before learning."""


class Estimator(ABC):
    """Parameters are the arguments of `__init__`, kept as given and checked when they are used."""

    _cache: dict[str, Any]
    """Values worked out from the parameters and what was learned. Any assignment empties it."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        _join_river()
        return super().__new__(cls)

    @property  # type: ignore[misc]
    def __class__(self) -> type[Self]:
        _join_river()  # `isinstance` reads this, so a model older than River's import is accepted.
        return type(self)

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        self.__dict__["_cache"] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_cache": {}}

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        _self, *parameters = inspect.signature(cls.__init__).parameters.items()
        return {name: each.default for name, each in parameters}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change parameters. Smoothing and priors apply at once to what has been learned."""
        known = list(self._defaults())
        if unknown := [name for name in params if name not in known]:
            raise ValueError(
                f"Invalid parameter {unknown[0]!r} for {type(self).__name__}, which takes {known}"
            )
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        changed = [
            f"{name}={getattr(self, name)!r}"
            for name, default in sorted(self._defaults().items())
            if repr(getattr(self, name)) != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _not_fitted(self) -> Exception:
        # Code that catches scikit-learn's error has imported it, and so gets that one.
        kind: type[Exception] = getattr(
            sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFittedError
        )
        return kind(
            f"This {type(self).__name__} is not fitted yet: call fit, partial_fit or learn_one"
        )

    def _input_tags(self) -> dict[str, bool]:
        return {"sparse": True, "allow_nan": True}

    def get_metadata_routing(self) -> Any:
        """Asks for `sample_weight`, when scikit-learn's metadata routing is on."""
        request = import_module("sklearn.utils.metadata_routing").MetadataRequest(owner=self)
        for method in (request.fit, request.partial_fit, request.score):
            method.add_request(param="sample_weight", alias=True)
        return request

    def __sklearn_tags__(self) -> Any:
        utils = import_module("sklearn.utils")  # Only scikit-learn calls this.
        return utils.Tags(
            estimator_type="classifier",
            target_tags=utils.TargetTags(required=True),
            classifier_tags=utils.ClassifierTags(poor_score=True),
            input_tags=utils.InputTags(**self._input_tags()),
        )


def _join_river() -> None:
    """Make every model a `river.base.Classifier`, if the program has imported River.

    River accepts only instances of that class, and uses members that they inherit, such as `clone`.
    Those are borrowed, because scikit-learn's `check_estimator` refuses a true subclass of River's.
    """
    classifier = getattr(sys.modules.get("river.base"), "Classifier", None)
    if classifier is not None and not issubclass(Estimator, classifier):
        for name in set(dir(classifier)) - set(dir(Estimator)):
            setattr(Estimator, name, inspect.getattr_static(classifier, name))
        classifier.register(Estimator)
