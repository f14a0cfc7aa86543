"""DATA and its options, as a run remembers them."""

import dataclasses
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from dglgcl._utils.errors import InputError
from dglgcl._utils.progress import Progress

from .catalog import files_at, known_name, path_of
from .dataset import Dataset
from .loading import AS_IN_FORMAT_1, load_dataset


@dataclasses.dataclass(frozen=True)
class Source:
    """The arguments of `load_dataset`, which a run keeps so that it can load its data again."""

    data: str | None
    """None stands for generated graphs."""
    root: Path = Path("data")
    features: Path | tuple[Path, ...] | None = None
    labels: Path | None = None
    split: int | Path = 0
    read: dict[str, Any] = dataclasses.field(default_factory=dict)

    @staticmethod
    def of(data: "Source | str | PathLike[str] | None") -> "Source":
        if isinstance(data, Source):
            return data
        if not isinstance(data, str | PathLike | None):
            raise InputError(
                f"a run reads its data again later, so it needs a name or a path, not a {type(data).__name__}"
            )
        return Source(str(Path(data).absolute()) if isinstance(data, PathLike) else data)

    def __post_init__(self) -> None:
        for name in ("root", "features", "labels", "split"):
            if name == "features" and isinstance(self.features, list | tuple):
                several = tuple(map(Path, self.features))
                object.__setattr__(self, name, several if len(several) > 1 else next(iter(several), None))
            elif isinstance(value := getattr(self, name), str | PathLike):
                object.__setattr__(self, name, Path(value))
            elif name == "split" and isinstance(value, Integral):
                object.__setattr__(self, name, int(value))
            elif value is not None:
                raise InputError(f"{name} must be a path, not a {type(value).__name__}")

    @property
    def split_number(self) -> int:
        """What seeds held-out edges."""
        return self.split if isinstance(self.split, int) else 0

    def load(self, progress: bool | Progress = False) -> Dataset:
        if self.data is not None:
            return load_dataset(**vars(self), progress=progress)
        if self.features or self.labels or self.read:
            raise InputError("--features, --labels and --read need DATA")
        return Dataset("generated graphs", None, None)

    def as_in_format_1(self) -> "Source":
        """What was stored in that format came from files that were read without types, text or amounts."""
        more = {"features.text": "none", "features.task": "classes"} if self.features else {}
        more |= {"labels.task": "classes"} if self.labels else {}
        return dataclasses.replace(self, read=AS_IN_FORMAT_1 | more | self.read) if self.data else self

    def files(self) -> list[Path]:
        """All that `load` reads."""
        data = [] if self.data is None else files_at(path_of(self.data, self.root))
        tables = self.features if isinstance(self.features, tuple) else [self.features]
        return data + [file for file in (*tables, self.labels, self.split) if isinstance(file, Path)]

    def to_json(self) -> dict[str, Any]:
        """With absolute paths, so that a run can be evaluated from any folder."""
        fields = {
            name: str(value.resolve()) if isinstance(value, Path) else value for name, value in vars(self).items()
        }
        if isinstance(self.features, tuple):
            fields["features"] = [str(path.resolve()) for path in self.features]
        return fields | {"data": self.data and (known_name(self.data) or str(Path(self.data).resolve()))}
