"""The command line's options. Commands import the library only when they run, so that --help is quick."""

import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from .. import __version__
from ..errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Data = Annotated[
    str, typer.Argument(metavar="DATA", help="A name (digits, cora, photo, ogbn-arxiv, ...) or the path of a data set.")
]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="The folder that `train` wrote.")]
Root = Annotated[Path, typer.Option(help="Where named data sets are looked up and downloaded to.")]
Features = Annotated[Path | None, typer.Option(help="A .npy matrix with a row for each node, instead of DATA's own.")]
Labels = Annotated[Path | None, typer.Option(help="A .npy vector of classes, -1 for unknown, instead of DATA's own.")]
SplitNumber = Annotated[int, typer.Option(min=0, help="Which of DATA's splits, or the seed of a random one.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N. auto takes CUDA when there is one.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result at --out.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Any setting; may be repeated.")
]
Links = Annotated[
    bool, typer.Option("--links", help="Also score link prediction. It trains once more, without the held-out edges.")
]


class Select(str, Enum):
    last = "last"
    valid = "valid"


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Self-supervised graph learning and structure learning that scales."""


@app.command()
def train(
    method: Annotated[str, typer.Argument(metavar="METHOD", help="sublime, ftgcl, sail, autogcl or structural")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    data: Annotated[
        str | None, typer.Argument(metavar="DATA", help="A name or a path. Without it, structural generates graphs.")
    ] = None,
    root: Root = Path("data"),
    features: Features = None,
    labels: Labels = None,
    split: SplitNumber = 0,
    preset: Annotated[str | None, typer.Option(help="Named settings, such as cora or cora-inference.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the nodes; 0 gives the untrained model.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Train on sampled batches of this many nodes.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes all randomness.  [default: 0]")] = None,
    device: Device = "auto",
    assignments: Assignments = None,
    select: Annotated[Select, typer.Option(help="Keep the last epoch, or let validation labels pick.")] = Select.last,
    no_eval: Annotated[bool, typer.Option("--no-eval", help="Save the results without scoring them.")] = False,
    links: Links = False,
    semi_supervised: Annotated[
        bool, typer.Option("--semi-supervised", help="For autogcl on a collection: train on the split's labels too.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Train without labels, save the results, and score them if DATA has labels."""
    from . import commands

    settings = commands.parse_settings(assignments or [], epochs=epochs, batch_size=batch_size, seed=seed)
    source = commands.Source(data, root, features, labels, split)
    commands.train(
        method,
        preset,
        device,
        settings,
        source,
        out,
        select is Select.valid,
        not no_eval,
        links,
        semi_supervised,
        overwrite,
    )


@app.command()
def embed(
    run: Run,
    data: Data,
    out: Annotated[Path, typer.Option(help="The .npy file to write.")],
    root: Root = Path("data"),
    features: Features = None,
    labels: Labels = None,
    split: SplitNumber = 0,
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Embed the nodes or graphs of DATA with a trained model."""
    from . import commands

    commands.embed(run, device, commands.Source(data, root, features, labels, split), out, overwrite)


@app.command()
def evaluate(
    run: Run,
    root: Annotated[Path | None, typer.Option(help="Where the run's named data set is now.")] = None,
    labels: Labels = None,
    split: Annotated[int | None, typer.Option(min=0, help="Another split than the run's.")] = None,
    links: Links = False,
    device: Device = "auto",
) -> None:
    """Score a run on the data that it was trained on, and put the scores in its metrics.json."""
    from . import commands

    commands.evaluate_run(run, device, links, root=root, labels=labels, split=split)


@app.command()
def finetune(
    run: Run,
    data: Data,
    root: Root = Path("data"),
    features: Features = None,
    labels: Labels = None,
    split: SplitNumber = 0,
    task: Annotated[str | None, typer.Option(help="node, link or graph. By default DATA's labels decide.")] = None,
    freeze: Annotated[int | None, typer.Option(help="Stages of the encoder that stay as they are.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the training labels.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Labelled graphs in a step.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes all randomness.  [default: 0]")] = None,
    device: Device = "auto",
    assignments: Assignments = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the predictions and the scores.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fine-tune an autogcl or structural run on DATA's labels, and score it beside the same network from scratch."""
    from . import commands

    settings = commands.parse_settings(
        assignments or [], freeze=freeze, epochs=epochs, batch_size=batch_size, seed=seed
    )
    commands.finetune_run(
        run, device, commands.Source(data, root, features, labels, split), task, settings, out, overwrite
    )


def main() -> None:
    try:
        app(prog_name="dglgcl")
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
