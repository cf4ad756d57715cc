"""Models as versioned JSON. Loading one runs no code, unlike a pickle."""

from __future__ import annotations

import os
from typing import Any, Self

import numpy as np

from streamnb.bayes.learner import Learner
from streamnb.bayes.tally import Tally, from_json, to_json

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
            **self._tally.to_dict(self._STATISTICS),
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
            model._tally = tally = Tally.from_dict(data, cls._STATISTICS)
            model._check_params(len(tally.names))
            model._check_classes(tally.labels, final=tally.closed)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"Cannot load a {cls.__name__}: {cause}") from None
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. An existing file is replaced whole or not at all."""
        import json
        from pathlib import Path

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
        import json
        from pathlib import Path

        try:
            return cls.from_dict(json.loads(Path(path).read_bytes()))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not a usable model file. {error}") from None


def _param_to_json(value: Any) -> Any:
    if hasattr(value, "items"):  # JSON keys are only text, and labels need not be.
        return {"by_class": [[to_json(label), float(prior)] for label, prior in value.items()]}
    return np.asarray(value).tolist()


def _param_from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {from_json(label): prior for label, prior in value["by_class"]}
    return value
