"""The published data sets: their names, their downloads and their formats."""

import difflib
from collections.abc import Callable
from functools import partial
from itertools import product
from os import PathLike
from pathlib import Path

from filelock import FileLock

from dglgcl._utils.errors import InputError
from dglgcl._utils.files import drafting
from dglgcl._utils.progress import Progress

from . import airports, geom_gcn, npz, ogb, planetoid, tabular, tu
from .assembly import Arrays, assemble, reading
from .cache import cached
from .dataset import Dataset
from .download import download_file, download_zipped_folder

PLANETOID_URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
_GNN_BENCHMARK = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"
_HETEROPHILOUS = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data"
NPZ_URLS = {
    "photo": f"{_GNN_BENCHMARK}/amazon_electronics_photo.npz",
    "computers": f"{_GNN_BENCHMARK}/amazon_electronics_computers.npz",
    "cs": f"{_GNN_BENCHMARK}/ms_academic_cs.npz",
    "physics": f"{_GNN_BENCHMARK}/ms_academic_phy.npz",
    "minesweeper": f"{_HETEROPHILOUS}/minesweeper.npz",
    "chameleon-filtered": f"{_HETEROPHILOUS}/chameleon_filtered.npz",
}
GEOM_GCN_URL = "https://github.com/bingzhewei/geom-gcn/raw/master"  # The copy with the corrected Cornell.
AIRPORTS_URL = "https://github.com/leoribeiro/struc2vec/raw/master/graph"
_GEOM_GCN = {"texas": "texas", "cornell": "cornell", "actor": "film"}
_AIRPORTS = ("usa-airports", "brazil-airports")
TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"
_TU = {name.lower(): name for name in ("MUTAG", "PROTEINS", "NCI1", "DD", "COLLAB", "IMDB-BINARY", "REDDIT-BINARY")}
_PLANETOID = ("cora", "citeseer", "pubmed")
_ALIASES = {
    "amazon-photo": "photo",
    "amazon-computers": "computers",
    "coauthor-cs": "cs",
    "coauthor-physics": "physics",
    "film": "actor",
    "imdb-b": "imdb-binary",
    "chameleon_filtered": "chameleon-filtered",
}
NAMES = (*ogb.NAMES, *_PLANETOID, *NPZ_URLS, *_GEOM_GCN, *_AIRPORTS, *_TU, *tabular.SPLIT_SIZES)


def known_name(data: str | PathLike[str]) -> str | None:
    """A name wins over a folder that happens to be called the same; "./cora" and Path("cora") are paths."""
    name = _ALIASES.get(data.lower(), data.lower()) if isinstance(data, str) else None
    return next((known for known in NAMES if known.lower() == name), None)


def _addresses(name: str, path: Path) -> dict[str, Path]:
    """Of a data set that is not one archive: each file's address, and where it goes."""
    if name in NPZ_URLS:
        return {NPZ_URLS[name]: path}
    if name in _AIRPORTS:
        return {f"{AIRPORTS_URL}/{file.name}": file for file in (path, airports.labels_file(path))}
    if name in _GEOM_GCN:
        tables = [f"{GEOM_GCN_URL}/new_data/{path.name}/{file}" for file in (geom_gcn.EDGES, geom_gcn.NODES)]
        urls = tables + [f"{GEOM_GCN_URL}/splits/{path.name}_split_0.6_0.2_{n}.npz" for n in range(10)]
    else:
        urls = [f"{PLANETOID_URL}/ind.{name}.{part}" for part in planetoid.PARTS]
    return {url: path / url.rpartition("/")[2] for url in urls}


def _download(name: str, path: Path, progress: Progress) -> None:
    if name in ogb.NAMES or name in _TU:
        url = f"{TU_URL}/{path.name}.zip" if name in _TU else ogb.address(name)
        folder = path.name if name in _TU else ogb.metadata(name)["download_name"]
        return download_zipped_folder(url, folder, path, progress, ogb.SHA256.get(name))
    for url, file in _addresses(name, path).items():
        download_file(url, file, progress)
    try:
        _parse(path)
    except InputError as error:
        raise InputError(f"the download of {name} is damaged, and was not kept: {error}") from error


def _place(name: str) -> str:
    """Under the root."""
    if name in NPZ_URLS:
        return NPZ_URLS[name].rpartition("/")[2]
    return f"airports/{name}.edgelist" if name in _AIRPORTS else (_GEOM_GCN | _TU).get(name, name.replace("-", "_"))


def _is_there(path: Path) -> bool:
    """PyTorch Geometric makes a data set's folders before it downloads."""
    return path.is_file() or _reader(path) is not None


def _fetched(name: str, root: Path, progress: Progress) -> Path:
    if _is_there(path := path_of(name, root)):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if _is_there(path):  # Another run downloaded it meanwhile.
            return path
        with drafting(path.parent) as drafts:
            _download(name, drafts / path.name, progress)
            parts = [file for file in drafts.rglob("*") if file.is_file()] if path.exists() else list(drafts.iterdir())
            for part in sorted(parts, key=lambda part: part.name == path.name):  # `path` says it is whole.
                if not (target := path.parent / part.relative_to(drafts)).exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    part.replace(target)
    return path


def path_of(data: str | PathLike[str], root: Path) -> Path:
    if not (name := known_name(data)):
        return Path(data)
    path = root / _place(name)  # PyTorch Geometric calls it Cora or CiteSeer.
    others = [other for other in path.parent.glob("*") if other.name.lower() == path.name.lower()]
    return next(filter(_is_there, [path, *others]), path)


def _reader(path: Path) -> tuple[list[Path], Callable[[], Arrays]] | None:
    for place, reader in product((path, path / "raw"), (npz, planetoid, ogb, geom_gcn, airports, tu)):
        if files := reader.files(place):
            return files, partial(reader.read, place)
    return None


def files_at(path: Path) -> list[Path]:
    found = None if path.suffix.lower() == ".npz" else _reader(path)
    return found[0] if found else [path]


def _parse(path: Path) -> Arrays:
    with reading(path):
        if not (found := _reader(path)):
            raise InputError(f"{path} does not hold this data set's files")
        return found[1]()


def load_published(data: str | PathLike[str], root: Path, split: int, progress: Progress) -> Dataset | None:
    """A known name, or a path in the format of one. None for any other file."""
    name = known_name(data)
    if name in tabular.SPLIT_SIZES:
        return assemble(name, tabular.read(name, root, split), 0)
    path = _fetched(name, root, progress) if name else Path(data)
    if not path.exists():
        close = difflib.get_close_matches(str(data).lower(), NAMES, n=1)
        hint = f"did you mean {close[0]}?" if close else f"such as {', '.join(NAMES[:2])}, cora or digits"
        raise InputError(f"{path} is neither an existing path nor a known name; {hint}")
    with reading(path):
        found = _reader(path)
    if not found and path.is_dir():
        raise InputError(
            f"{path} is not a folder of Planetoid's ind.* files, of TU's *_A.txt, of OGB's raw/ or with "
            f"Geom-GCN's {geom_gcn.EDGES}; for your own data, name the file"
        )
    if not found:
        return None
    title = (name or path.resolve().name) + " (stand-in)" * ogb.is_stand_in(path)
    return assemble(title, cached(path, found[0], lambda: _parse(path), progress), split)
