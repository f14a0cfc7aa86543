"""What every method promises, full-graph and sampled."""

import dgl
import numpy as np
import pytest
import scipy.sparse as sp
import torch

import dglgcl
from dglgcl import FTGCL, SAIL, SUBLIME, AutoGCL, InputError, Propagation, StructuralPretraining
from dglgcl.methods import METHODS
from tests.support import close, collection, communities, dense_graph, randn, random_mask

_SUBLIME = {"k": 4, "hidden_dim": 16, "proj_dim": 8}
_SAIL = {"warmup": 0, "refreshes": 1}
VARIANTS = {
    **{f"sublime-{kind}": (SUBLIME, _SUBLIME | {"learner": kind}) for kind in ("attentive", "mlp", "gnn", "fgp")},
    **{f"ftgcl-{kind}": (FTGCL, {"encoder": kind, "proj_dim": 6}) for kind in ("gat", "sage", "gcn")},
    "sail": (SAIL, _SAIL),
    "sail-dropout": (SAIL, _SAIL | {"dropout": 0.3, "score": "dot"}),
    "autogcl": (AutoGCL, {"hidden_dim": 8, "generator_dim": 4, "proj_dim": 4, "num_layers": 2}),
    "structural": (StructuralPretraining, {"num_layers": 2}),
    "sail-last": (SAIL, _SAIL | {"readout": "last"}),
    "propagation": (Propagation, {}),
}


@pytest.fixture(params=[None, 32], ids=["full", "sampled"])
def batch_size(request):
    return request.param


@pytest.fixture(params=VARIANTS)
def new(request, batch_size):
    method, settings = VARIANTS[request.param]
    return lambda **changes: method(**settings | {"out_dim": 8, "epochs": 3, "batch_size": batch_size} | changes)


def is_inductive(model):
    return getattr(model.settings, "learner", None) != "fgp"


def test_every_method_is_covered():
    assert {method for method, _ in VARIANTS.values()} == set(METHODS.values())
    assert all(name == method.name and getattr(dglgcl, method.__name__) is method for name, method in METHODS.items())


def test_the_seed_alone_fixes_the_result(new):
    graph, x, _ = communities()
    state = torch.get_rng_state()
    first, again, other = (new(seed=seed).fit(graph, x).embed(graph, x) for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert torch.equal(first, new(seed=1, epochs=0).fit(graph, x).embed(graph, x)) == isinstance(new(), Propagation)
    assert torch.equal(state, torch.get_rng_state())


def test_untidy_int32_graphs_give_the_clean_result_and_are_not_changed(new):
    graph, x, _ = communities()
    graph, x = dgl.add_nodes(graph, 3), torch.cat([x, randn(1, 12), torch.zeros(2, 12)])
    u, v = graph.edges()
    untidy = dgl.graph((torch.cat([v, u[:9], u[:9]]), torch.cat([u, v[:9], u[:9]])), num_nodes=63, idtype=torch.int32)
    untidy.edata["w"] = torch.full((untidy.num_edges(),), 4.0)
    before, model = (x.clone(), dense_graph(untidy), untidy.formats()), new()
    clean = model.fit(graph, x).embed(graph, x)
    close(model.fit(untidy, x).embed(untidy, x), clean)
    assert clean.isfinite().all() and not untidy.ndata and list(untidy.edata) == ["w"]
    assert torch.equal(x, before[0]) and torch.equal(dense_graph(untidy), before[1]) and untidy.formats() == before[2]


def test_save_and_load(new, tmp_path):
    graph, x, _ = communities()
    model = new().fit(graph, x)
    model.save(tmp_path / "model")
    loaded, features = dglgcl.load(tmp_path / "model"), x + is_inductive(model)
    assert type(loaded) is type(model)
    assert (loaded.settings, loaded.settings_, loaded.history_) == (model.settings, model.settings_, model.history_)
    assert torch.equal(loaded.embed(graph, features), model.embed(graph, features))


def test_some_nodes_new_nodes_and_a_file(new, tmp_path):
    graph, x, _ = communities(size=100)
    model, order = new().fit(graph, x), torch.arange(100).flip(0)
    everything = model.embed(graph, x)
    close(model.embed(graph, x, nodes=[9, 3, 9]), everything[[9, 3, 9]])
    close(model.embed(graph, x, nodes=x[:, 0] > 1), everything[x[:, 0] > 1])
    assert torch.equal(model.embed(graph, x, out=tmp_path / "all.npy"), everything)
    assert np.array_equal(np.load(tmp_path / "all.npy"), everything) and len(list(tmp_path.iterdir())) == 1
    with pytest.raises(InputError, match="0 to 99"):
        model.embed(graph, x, nodes=[100])
    if is_inductive(model):
        close(model.embed(dgl.node_subgraph(graph, order), x[order]), everything[order])
        assert model.embed(*communities(size=45, seed=3)[:2]).shape == (45, 8)


def test_sparse_features_in_any_form(new):
    graph, x = communities()[0], randn(60, 100).abs() * random_mask(60, 100, 0.08, 0)
    first, second = (new().fit(graph, form).embed(graph, form) for form in (x, sp.coo_array(x.double().numpy())))
    assert torch.equal(first, second) and first.isfinite().all()


@pytest.mark.parametrize(
    ("edges", "x"),
    [
        (([0], [1]), randn(2, 1)),
        (([0], [1]), torch.eye(33, 99) * (torch.arange(99) < 3)),
        (torch.ones(5, 5).nonzero(as_tuple=True), randn(5, 4)),
    ],
    ids=["two nodes", "nearly empty", "complete"],
)
def test_degenerate_data_gives_finite_results(new, edges, x):
    graph, model = dgl.graph(edges, num_nodes=len(x)), new()
    if isinstance(model, SUBLIME):
        model = new(k=1)
    if isinstance(model, StructuralPretraining):  # It reads the shape alone, in which all nodes must not be alike.
        graph, x = dgl.add_nodes(graph, 1), None
    assert model.fit(graph, x).embed(graph, x).isfinite().all()


def test_a_graph_without_features_gets_structural_ones(new, tmp_path):
    graph, x, _ = communities(width=4)
    new().fit(graph).save(tmp_path / "model")
    assert dglgcl.load(tmp_path / "model").embed(graph).std(0).max() > 0
    if isinstance(new(), StructuralPretraining):
        return
    with pytest.raises(InputError, match="fitted without features"):
        dglgcl.load(tmp_path / "model").embed(graph, x)
    with pytest.raises(InputError, match="fitted with features"):
        new().fit(graph, x).embed(graph)
    graph.ndata["feat"] = x
    assert torch.equal(new().fit(graph).embed(graph), new().fit(graph, x).embed(graph, x))


def test_select_keeps_the_best_epoch_and_a_failed_fit_changes_nothing(new):
    if isinstance(new(), Propagation):
        pytest.skip("it has no epochs")
    (graph, x, _), scores = communities(), iter([1, 5, 2])
    model = new(epochs=5, select_every=2).fit(graph, x, select=lambda _: next(scores))
    expected = new(epochs=4).fit(graph, x).embed(graph, x)
    assert model.selected_epoch_ == 4 and torch.equal(model.embed(graph, x), expected)
    with pytest.raises(ZeroDivisionError):
        model.fit(graph, x + 1, select=lambda _: 1 / 0)
    assert torch.equal(model.embed(graph, x), expected)


@pytest.mark.parametrize(("method", "preset"), [(m, preset) for m in METHODS.values() for preset in m.presets])
def test_every_preset_trains(method, preset):
    graph, x, _ = communities()
    data = (collection(6)[0], None) if method is AutoGCL else (graph, x)
    assert method(preset=preset, epochs=2).fit(*data).embed(*data).isfinite().all()


@pytest.fixture(params=["autogcl", "structural"])
def new_for_collections(request):
    method, settings = VARIANTS[request.param]
    return lambda **changes: method(**settings | {"epochs": 2, "batch_size": 4} | changes)


@pytest.mark.parametrize("molecules", [False, True])
def test_a_collection_as_a_list_or_a_batch(new_for_collections, molecules, tmp_path):
    graphs = collection(9, molecules)[0]
    before, model = graphs[0].ndata["feat"].clone(), new_for_collections().fit(graphs)
    rows, batch = model.embed(graphs), dgl.batch([graph.int() for graph in graphs])
    assert rows.shape == (9, model.embedding_dim_) and torch.equal(new_for_collections().fit(batch).embed(batch), rows)
    assert not torch.equal(new_for_collections(seed=1).fit(graphs).embed(graphs), rows)
    assert torch.equal(graphs[0].ndata["feat"], before) and list(graphs[0].ndata) == ["feat"]
    model.save(tmp_path / "model")
    close(dglgcl.load(tmp_path / "model").embed(graphs[4:5]), rows[4:5])
    close(model.embed(graphs, nodes=[7, 2], out=tmp_path / "rows.npy"), rows[[7, 2]])


@pytest.mark.parametrize("batch_size", [2, 3, 6])
def test_empty_graphs_one_node_graphs_and_a_last_batch_of_one(new_for_collections, batch_size):
    graphs = [dgl.graph(([], []), num_nodes=size) for size in (0, 0, 0, 1, 1, 3)] + [dgl.graph(([0, 0], [1, 2]))]
    model = new_for_collections(batch_size=batch_size, epochs=8).fit(graphs)
    assert model.embed(graphs).isfinite().all() and model.embed(graphs[3:4]).isfinite().all()
    assert model.embed(graphs[:1]).isfinite().all()


@pytest.mark.parametrize("method", [SUBLIME, FTGCL, SAIL, Propagation])
def test_methods_for_one_graph_refuse_a_list(method):
    with pytest.raises(InputError, match="takes one graph"):
        method().fit(collection(3)[0])
