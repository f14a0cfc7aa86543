import hashlib
import io
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from dglgcl import InputError, load_dataset
from dglgcl.data import catalog, ogb


@pytest.fixture
def server(monkeypatch):
    """Serves `files` on loopback, and points every data set's address at itself."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = local.files.get(self.path[1:])
            if body is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if local.cut else body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as local:
        local.files, local.cut, url = {}, False, f"http://127.0.0.1:{local.server_port}"
        about = ogb.metadata("ogbn-arxiv") | {"url": f"{url}/arxiv.zip"}
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(ogb, "metadata", lambda _: about)
        for address in ("PLANETOID_URL", "GEOM_GCN_URL", "AIRPORTS_URL"):
            monkeypatch.setattr(catalog, address, url)
        monkeypatch.setitem(catalog.NPZ_URLS, "minesweeper", f"{url}/minesweeper.npz")
        threading.Thread(target=local.serve_forever, args=[0.01], daemon=True).start()
        yield local
        local.shutdown()


@pytest.fixture
def published(server, ogb_folder, planetoid_folder, geom_gcn_folder, airports_file, tmp_path, monkeypatch):
    ogb_folder.rename(ogb_folder.with_name("arxiv"))
    archive, arrays = Path(shutil.make_archive(tmp_path / "arxiv", "zip", ogb_folder.parent, "arxiv")), io.BytesIO()
    np.savez(arrays, node_features=np.eye(3), node_labels=[0, 1, 1], edges=[[0, 1]])
    server.files = {
        file.name: file.read_bytes() for file in [archive, *planetoid_folder.iterdir(), *airports_file.parent.iterdir()]
    }
    for file in geom_gcn_folder.iterdir():
        server.files[f"{'splits' if file.suffix == '.npz' else 'new_data/texas'}/{file.name}"] = file.read_bytes()
    server.files["minesweeper.npz"] = arrays.getvalue()
    monkeypatch.setitem(ogb.SHA256, "ogbn-arxiv", hashlib.sha256(server.files["arxiv.zip"]).hexdigest())
    return server


def contents(root):
    return [path.name for path in root.rglob("*") if path.suffix != ".lock" and path.name != "airports"]


@pytest.mark.parametrize(
    ("name", "nodes"), [("ogbn-arxiv", 4), ("cora", 6), ("minesweeper", 3), ("texas", 3), ("usa-airports", 4)]
)
def test_a_cut_download_leaves_nothing_and_a_whole_one_is_kept(published, tmp_path, name, nodes):
    root, published.cut = tmp_path / "root", True
    with pytest.raises(InputError, match="could not download"):
        load_dataset(name, root)
    assert not contents(root)
    published.cut = False
    assert load_dataset(name, root, progress=True).graph.num_nodes() == nodes
    published.files.clear()
    assert load_dataset(name, root).graph.num_nodes() == nodes and not list(root.rglob(".draft*"))


def test_one_missing_file_leaves_nothing(published, tmp_path):
    del published.files["ind.cora.graph"]
    with pytest.raises(InputError, match="404"):
        load_dataset("cora", tmp_path / "root")
    assert not contents(tmp_path / "root")


@pytest.mark.parametrize(
    ("name", "file"), [("ogbn-arxiv", "arxiv.zip"), ("minesweeper", "minesweeper.npz"), ("cora", "ind.cora.tx")]
)
def test_a_page_served_in_place_of_the_data_is_not_kept(published, tmp_path, name, file):
    published.files[file] = b"<html>Please sign in</html>"
    with pytest.raises(InputError, match="damaged"):
        load_dataset(name, tmp_path / "root")
    assert not contents(tmp_path / "root")


def test_an_archive_with_another_digest_is_not_kept(published, tmp_path):
    published.files["arxiv.zip"] += b"\0"  # It is still a good zip file.
    with pytest.raises(InputError, match="SHA-256"):
        load_dataset("ogbn-arxiv", tmp_path / "root")
    assert not contents(tmp_path / "root")


def test_every_ogb_address_is_https():
    assert all(ogb.address(name).startswith("https://") for name in ogb.NAMES)


@pytest.mark.parametrize(("name", "folder", "nodes"), [("ogbn-arxiv", "ogbn_arxiv", 4), ("cora", "cora", 6)])
def test_an_empty_raw_folder_does_not_stop_a_download(published, tmp_path, name, folder, nodes):
    (tmp_path / "root" / folder / "raw").mkdir(parents=True)
    (notes := tmp_path / "root" / folder / "notes.txt").write_text("mine")
    assert load_dataset(name, tmp_path / "root").graph.num_nodes() == nodes and notes.read_text() == "mine"


def test_pytorch_geometrics_folders_need_no_download(server, planetoid_folder, tmp_path):
    shutil.copytree(planetoid_folder, tmp_path / "root/Cora/raw")
    for data in ("cora", tmp_path / "root/Cora"):
        assert load_dataset(data, tmp_path / "root").graph.num_nodes() == 6
