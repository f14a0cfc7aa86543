"""No command replaces a file that it did not write, or leaves half of one."""

import json
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy

import dglgcl
from dglgcl import Checkpoints, InputError
from dglgcl._utils import files
from dglgcl.runs.run_folder import RunFolder
from tests.support import communities

QUICK = "--epochs 1 --no-eval --set out_dim=8"


def snapshot(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture
def project(cli):
    graph, x, _ = communities()
    write("own/edges.csv", "from,to\n" + "".join(f"n{u},n{v}\n" for u, v in np.stack(graph.edges(), 1)))
    write("own/x.csv", "id,a,b\n" + "".join(f"n{n},{a},{b}\n" for n, (a, b) in enumerate(x[:, :2].tolist())))
    return "own/edges.csv --features own/x.csv"


@pytest.mark.parametrize("flags", ["--resume", "--overwrite", "--resume --overwrite"])
@pytest.mark.parametrize(
    "name",
    [
        *("settings.json", "metrics.json", "nodes.csv", "embeddings.npy", "graph.npz", "model.safetensors"),
        *("dglgcl.json", "checkpoints", "checkpoints/step-000000000001.safetensors"),
    ],
)
def test_a_file_that_only_has_the_name_of_a_runs_stays(project, cli, name, flags):
    write(f"own/{name}", '{"format_version": 1}')
    before = snapshot()
    assert "own" in cli(f"train sublime {project} --out own {QUICK} {flags}")[1] and snapshot() == before


def test_other_files_stay_beside_a_run(project, cli):
    for name in (
        "checkpoints/step-1000.pt",
        "checkpoints/step-000000000001.pt",
        ".lock",
        ".draft-letter/a",
        "graph.npz",
    ):
        write(f"own/{name}", "mine")
    write("own/report.html", "mine")
    before = snapshot()
    assert "no run to resume" in cli(f"train sail {project} --out own {QUICK} --resume")[1]
    for _ in range(2):
        assert cli(f"train sail {project} --out own {QUICK} --overwrite")[1] is None
    assert "not written by a run" in cli("report own")[1] and before.items() <= snapshot().items()


def test_no_input_is_an_output(project, cli):
    cli(f"train autogcl {project} --out run {QUICK}")
    Path("link.csv").symlink_to("own/x.csv")
    before = snapshot()
    for line in (
        f"embed run {project} --out own/x.csv",
        f"embed run {project} --out link.csv",
        f"embed run {project} --out run/embeddings.npy",
        "export run --out own/../own/edges.csv",
        "export run --out run/nodes.csv",
        f"train sublime run/embeddings.npy --out run {QUICK}",
    ):
        assert "is an input" in cli(f"{line} --overwrite")[1]
    assert snapshot() == before


def test_fine_tuning_replaces_only_its_own_results(project, cli):
    cli(f"train autogcl {project} --out run {QUICK}")
    line = f"finetune run {project} --task link --epochs 1 --overwrite --out"
    write("own/predictions.npy", "mine")
    assert "not written by a run" in cli(f"{line} own")[1]
    assert [cli(f"{line} tuned")[1] for _ in range(2)] == [None, None]
    assert "no run to resume" in cli(f"train sail {project} --out tuned {QUICK} --resume")[1]


def test_a_model_or_report_that_was_put_in_a_run_stays_and_a_damaged_model_does_not(project, cli):
    cli(line := f"train sail {project} --out run {QUICK}")
    assert cli("report run --out run/report.html")[1] is None and cli("report run")[1] is None
    write("run/report.html", "edited")
    assert all("report.html has changed" in cli(one)[1] for one in ("report run", f"{line} --overwrite"))
    Path("run/report.html").unlink()
    dglgcl.SAIL(epochs=0, out_dim=8).fit(*communities()[:2]).save("run")
    for one in (f"{line} --overwrite", f"{line} --resume", "export run --out z.csv"):
        assert "has changed" in cli(one)[1]
    write("run/model.safetensors", "")
    assert cli(f"{line} --overwrite")[1] is None
    Path("run/embeddings.npy").unlink()
    assert "embeddings.npy" in cli(f"{line} --resume")[1]
    assert cli(f"{line} --resume --overwrite")[1] is None and Path("run/embeddings.npy").exists()
    write("own/x.csv", Path("own/x.csv").read_text().replace("id,a,b", "id,b,a"))
    assert "other columns" in cli(f"{line} --resume")[1]


@pytest.mark.parametrize("name", ["nodes.csv", "embeddings.npy"])
def test_a_table_that_has_changed_is_neither_trusted_nor_replaced(project, cli, name):
    cli(line := f"train sail {project} --out run {QUICK} --overwrite")
    content = (path := Path("run", name)).read_bytes()
    path.write_bytes(content[:-2] + b"x\n")
    assert all(f"{name} " in cli(one)[1] for one in ("export run --out z.csv", line))
    assert path.read_bytes().endswith(b"x\n")


def test_a_stop_between_two_moves_is_an_unfinished_run(project, cli):
    cli(line := f"train sail {project} --out run {QUICK}")
    replace = Path.replace

    def stop_at_the_ids(path, target):
        if target == Path("run/nodes.csv"):
            raise OSError("stopped")
        return replace(path, target)

    with patch.object(Path, "replace", stop_at_the_ids):
        assert "stopped" in cli(f"{line} --overwrite --seed 1")[1]
    assert "unfinished" in cli("export run --out z.csv")[1]
    assert cli(f"{line} --resume --seed 1")[1] is None and cli("export run --out z.csv")[1] is None


@contextmanager
def files_of_at_most(size):
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", ["g.dgl", "g.csv", "g.parquet", "z.npy", "z.tsv", "z.parquet", "model", "e.npy"])
def test_a_write_that_is_cut_short_names_its_file_and_replaces_nothing(name, tmp_path):
    graph, x, _ = communities()
    model, path = dglgcl.SAIL(epochs=0, out_dim=8).fit(graph, x), tmp_path / name
    save = {
        "g": lambda: dglgcl.export_graph(graph, path),
        "z": lambda: dglgcl.export_embeddings(x, path),
        "m": lambda: model.save(path),
        "e": lambda: model.embed(graph, x, out=path),
    }[name[0]]
    save()
    before = snapshot(tmp_path)
    for size in (path.stat().st_size - 1, 100):
        with pytest.raises(OSError, match=f"^cannot write {path}: "), files_of_at_most(size):
            save()
        assert snapshot(tmp_path) == before


def test_a_killed_writers_draft_goes_and_a_living_ones_stays(tmp_path):
    script = (
        "import sys, pathlib, dglgcl._utils.files as f\n"
        "with f.atomically(pathlib.Path(sys.argv[1])) as d: d.touch(); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "a"], stdin=subprocess.PIPE) as writer:
        while not list(tmp_path.glob("*/a")) and writer.poll() is None:
            time.sleep(0.01)
        files.write_json(tmp_path / "b", {})
        assert list(tmp_path.glob("*/a"))
        writer.kill()
    files.write_json(tmp_path / "b", {})
    assert list(tmp_path.iterdir()) == [tmp_path / "b"]


def test_a_lock_file_that_cannot_be_unlinked_as_on_windows(tmp_path):
    with patch.object(Path, "unlink", side_effect=PermissionError(13, "in use")):
        files.write_json(tmp_path / "a", {"b": 1})
    assert files.read_json(tmp_path / "a") == {"b": 1}


def test_any_id_comes_back(cli):
    ids = ["a\rb", "a\nb", "a\r\nb", "x" * 200_000, "", " ", '"', "NA", "\ufeffz"]
    pq.write_table(pa.table({"source": ids, "target": ids[1:] + ids[:1]}), "edges.parquet")
    assert cli(f"train sail edges.parquet --out run {QUICK}")[1] is None
    assert cli("export run --out z.parquet")[1] is None and pq.read_table("z.parquet")["id"].to_pylist() == sorted(ids)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-64] + bytes(64), lambda b: b.replace(b'far_hops\\": 2', b'far_hops\\": 3')]
)
def test_a_damaged_model_is_named(damage, tmp_path):
    dglgcl.Propagation(far_hops=2).fit(*communities()[:2]).save(path := tmp_path / "model")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="model is damaged"):
        dglgcl.load(path)


def test_a_checkpoint_with_a_good_layout_and_other_values_is_damaged(tmp_path):
    data, model = communities()[:2], dglgcl.SAIL(epochs=2)
    model.fit(*data, checkpoints=(checkpoints := Checkpoints(tmp_path, 0)))
    with safetensors.safe_open(newest := checkpoints.files()[0], "np") as file:
        arrays, header = safetensors.numpy.load(newest.read_bytes()), file.metadata()
    newest.write_bytes(safetensors.numpy.save(arrays | {"0": arrays["0"] + 1}, header))
    assert model.fit(*data, checkpoints=tmp_path).history_.resumed_from_step == 1


@pytest.mark.parametrize("finished", [True, False])
def test_other_ids_are_other_data(project, cli, finished):
    line = f"train sail own/edges.csv --out run {QUICK}"
    with patch.object(RunFolder, "save", side_effect=OSError("stopped")) if not finished else patch.dict({}):
        cli(line)
    write("own/edges.csv", Path("own/edges.csv").read_text().replace("n", "user"))
    assert "other ids" in cli(f"{line} --resume")[1]
    if finished:
        assert "the ids of edges.csv have changed" in cli("evaluate run --links")[1]
        assert json.loads(Path("run/dglgcl.json").read_text())["complete"]
