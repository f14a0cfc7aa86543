"""AutoGCL's network and training step."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dglgcl._inputs import Inputs, Scaler
from dglgcl._utils.randomness import Draws
from dglgcl.encoders import GIN, PredictionHead, ProjectionHead, calibrating
from dglgcl.methods.base import Network
from dglgcl.objective import Batch, Objective
from dglgcl_kernels import Sampler, contrastive_loss, count_blocks, gather, linear, sent, take_rows, unit_rows

from .features import input_widths
from .settings import Resolved
from .views import Sample, action_logits, choose, encode_view

_CALIBRATION = {"graph": 1024, "node": 4096}


class AutoGclNetwork(Network):
    encoder: GIN
    labelled_with: Tensor
    """A digest of the labels."""

    def __init__(self, num_features: int, s: Resolved) -> None:
        super().__init__(Scaler(s.scaling, num_features))
        inputs, edge_width = input_widths(num_features + s.proximity_dim, s)
        widths = [inputs, *[s.hidden_dim] * (s.num_layers - 1), s.encoder_dim]
        self.width = sum(widths[1:]) if s.level == "graph" and s.readout == "sums" else s.encoder_dim
        self.encoder = GIN(widths, s.hidden_dim, edge_width, "mean" if s.readout == "mean" else "sums")
        self.head = ProjectionHead(self.width, s.proj_dim)
        self.classifier = PredictionHead(self.width, s.num_classes) if s.num_classes else None
        sizes = [inputs, s.generator_dim, 3 if s.masking else 2]
        self.generators = [GIN(sizes, s.generator_dim, edge_width) for _ in range(2)]
        self.registered_generators = nn.ModuleList(self.generators)
        self.register_buffer("labelled_with", torch.zeros(32, dtype=torch.uint8))


def nt_xent(a: Tensor, b: Tensor, temperature: float, block_size: int) -> Tensor:
    """Each of the 2n rows finds its partner among the other rows of both views, in its block."""
    blocks, losses = count_blocks(len(a), block_size), []
    for pair in zip(a.tensor_split(blocks), b.tensor_split(blocks), strict=True):
        z = unit_rows(torch.cat(pair))
        logits = (linear(z, z.T) / temperature).diagonal_scatter(z.new_full((len(z),), -torch.inf))
        losses.append(cross_entropy(logits, torch.arange(len(z), device=z.device).roll(len(z) // 2), reduction="sum"))
    return torch.stack(losses).sum() / (2 * len(a))


def similarity(first: Tensor, second: Tensor) -> Tensor:
    """The share of nodes that get the same action in both views."""
    return (first * second).sum() / max(1, len(first))


class AutoGclObjective(Objective):
    settings: Resolved

    def __init__(self, network: AutoGclNetwork, prepared: Inputs, s: Resolved, sampler: Sampler) -> None:
        super().__init__()
        self.network, self.prepared, self.settings = network, prepared, s
        self.sampler = sampler
        self.labelled = None if prepared.labels is None else (prepared.labels >= 0).nonzero()[:, 0].cpu()

    def sample(self, ids: Tensor | None, draws: Draws) -> Sample:
        whole, s = self.prepared, self.settings
        if whole.members is not None:
            return Sample.whole(whole if ids is None else whole.take_graphs(ids), s.num_layers)
        around = self.sampler.sample(whole.graph, ids, s.fanouts, draws.seed())
        graph = around.estimate_of(whole.graph)
        return Sample(replace(whole, adjacency=graph, features=take_rows(whole.features, around.nodes)), around)

    def choices(self, generator: int, sample: Sample, draws: Draws) -> Tensor:
        logits = action_logits(self.network.generators[generator], sample.inputs)
        return choose(logits, sent(draws.gumbel(*logits.shape), logits.device), sample.inputs.members)

    def _contrast(self, batch: Batch, draws: Draws) -> dict[str, Tensor]:
        """Two of the original and the two views. With labels, only those train the generators."""
        s, network, sample = (
            self.settings,
            self.network,
            self.sample(None if batch.full_graph else batch.on_host, draws),
        )
        pair, naive = draws.subset(3, 2).tolist(), self.labelled is None
        similar = naive and s.similarity_weight > 0
        with torch.set_grad_enabled(naive):
            chosen = {number: self.choices(number, sample, draws) for number in range(2) if similar or number in pair}
        a, b = (network.head(encode_view(network.encoder, sample, chosen.get(view), s.pool_dropped)) for view in pair)
        if batch.full_graph:  # Blocks of negatives must be random, as a sampled batch already is.
            a, b = gather(a, batch.nodes), gather(b, batch.nodes)
        if s.negatives == "both_views":
            loss = nt_xent(a, b, s.temperature, s.contrast_batch_size)
        else:
            loss = contrastive_loss(a, b, s.temperature, block_size=s.contrast_batch_size, bfloat16=s.bfloat16)
        return {"contrast": loss} | (
            {"similarity": s.similarity_weight * similarity(*chosen.values())} if similar else {}
        )

    def _classify(self, labelled: Tensor, draws: Draws) -> dict[str, Tensor]:
        s, network = self.settings, self.network
        sample = self.sample(labelled[draws.subset(len(labelled), s.labelled_batch_size)], draws)
        views = [] if s.labels_alone else [self.choices(number, sample, draws) for number in range(2)]
        assert network.classifier is not None and sample.inputs.labels is not None
        outputs = [network.classifier(encode_view(network.encoder, sample, v, s.pool_dropped)) for v in [None, *views]]
        loss = cross_entropy(torch.cat(outputs), sample.inputs.labels.repeat(len(outputs)))
        return {"labels": loss} | ({"similarity": s.similarity_weight * similarity(*views)} if views else {})

    def loss(self, batch: Batch, draws: Draws) -> Tensor:
        terms = {} if self.labelled is None else self._classify(self.labelled, draws)
        return self.total(**terms | ({} if self.settings.labels_alone else self._contrast(batch, draws)))

    def finish(self) -> None:
        network, draws = self.network, Draws(self.settings.seed, "calibration")
        ids = draws.subset(len(self.prepared), _CALIBRATION[self.settings.level])
        sample = self.sample(ids if len(ids) < len(self.prepared) else None, draws)
        with calibrating(network):
            rows = encode_view(network.encoder, sample, None)
            for generator in network.generators:
                action_logits(generator, sample.inputs)
            if network.classifier:
                network.classifier(rows)
