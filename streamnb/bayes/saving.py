"""Models as versioned JSON. Loading one runs no code, unlike a pickle."""

import json
import os
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamnb.bayes.labels import plain
from streamnb.bayes.learner import Learner
from streamnb.bayes.moments import Floats
from streamnb.bayes.tally import Tally

FORMAT_VERSION = 1


class Saveable(Learner):
    """Saving and loading are exact: the copy predicts the same and can go on learning."""

    def to_dict(self) -> dict[str, Any]:
        """The parameters and all that was learned, as plain JSON values."""
        self._check_params(len(self._tally.names))
        self._check_classes(self._tally.labels, final=False)
        return {
            "model": type(self).__name__,
            "version": FORMAT_VERSION,
            "params": {name: _param_to_json(value) for name, value in self.get_params().items()},
            **_tally_to_json(self._tally, self._STATISTICS),
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The model that `to_dict` described, ready to predict and to go on learning."""
        try:
            if data["model"] != cls.__name__:
                raise ValueError(f"it holds a {data['model']}")
            if data["version"] != FORMAT_VERSION:
                raise ValueError(
                    f"its format is version {data['version']!r}, and this release reads "
                    f"version {FORMAT_VERSION}"
                )
            model = cls(**{name: _param_from_json(value) for name, value in data["params"].items()})
            model._tally = tally = _tally_from_json(data, cls._STATISTICS)
            model._check_params(len(tally.names))
            model._check_classes(tally.labels, final=tally.closed)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"Cannot load a {cls.__name__}: {cause}") from None
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. An existing file is replaced whole or not at all."""
        text = json.dumps(self.to_dict(), allow_nan=False)
        target = Path(path).resolve()
        draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
        try:
            with draft.open("x", encoding="ascii") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                print(text, file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model that `save` wrote."""
        try:
            return cls.from_dict(json.loads(Path(path).read_bytes()))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not a usable model file. {error}") from None


def _tally_to_json(tally: Tally, statistics: tuple[str, ...]) -> dict[str, Any]:
    names = tally.names
    return {
        "classes": list(map(_to_json, tally.labels)),
        "classes_declared": tally.closed,
        "class_count": list(tally.counts),
        "features": len(names) if isinstance(names, range) else list(map(_to_json, names)),
        **dict(zip(statistics, tally.table.tolist(), strict=True)),
    }


def _tally_from_json(data: dict[str, Any], statistics: tuple[str, ...]) -> Tally:
    features = data["features"]
    names = range(features) if isinstance(features, int) else _places(features, "features")
    labels = list(map(plain, _places(data["classes"], "classes")))
    shape = (len(labels), len(names))
    planes = [_numbers(data, key, shape if labels else (0,)).reshape(shape) for key in statistics]
    counts = _numbers(data, "class_count", shape[:1])
    closed = bool(data["classes_declared"])
    return Tally.restore(names, labels, counts, np.array(planes), closed=closed)


def _param_to_json(value: Any) -> Any:
    if hasattr(value, "items"):  # JSON keys are only text, and labels need not be.
        return {"by_class": [[_to_json(label), float(prior)] for label, prior in value.items()]}
    return np.asarray(value).tolist()


def _param_from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {_from_json(label): prior for label, prior in value["by_class"]}
    return value


def _to_json(name: Any) -> Any:
    """A label or feature name, if JSON can bring it back unchanged."""
    name = plain(name)
    if type(name) is tuple:
        return list(map(_to_json, name))
    if name is None or type(name) in (str, int, float, bool):
        return name
    raise ValueError(
        f"Cannot save {name!r} as JSON: labels and feature names must be text, numbers, "
        "booleans, None or tuples of these"
    )


def _from_json(name: Any) -> Any:
    """A saved label or feature name."""
    return tuple(map(_from_json, name)) if isinstance(name, list) else name


def _places(names: list[Any], key: str) -> dict[Any, int]:
    places = {_from_json(name): place for place, name in enumerate(names)}
    if not isinstance(names, list) or len(places) != len(names):
        raise ValueError(f"{key!r} must be a list without repeats")
    return places


def _numbers(data: dict[str, Any], key: str, shape: tuple[int, ...]) -> Floats:
    """Every statistic but a mean is a sum, and so not negative."""
    values = np.array(data[key], np.float64)
    if values.shape != shape:
        raise ValueError(f"{key!r} has shape {values.shape}, not {shape}")
    if not np.isfinite(values).all() or (key != "mean" and (values < 0).any()):
        raise ValueError(f"{key!r} holds a negative, infinite or missing number")
    return values
