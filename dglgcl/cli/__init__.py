"""The command line's options. The library is imported on first use, so that --help is quick."""

import re
import signal
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import dglgcl
from dglgcl import InputError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="A name (digits, cora, photo, ogbn-arxiv, ...) or a path: an edge list, a table, ..."
    ),
]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="The folder that `train` wrote.")]
Root = Annotated[Path, typer.Option(help="Where named data sets are looked up and downloaded to.")]
NewRoot = Annotated[Path | None, typer.Option("--root", help="Where the run's named data set is now.")]
Features = Annotated[
    list[Path] | None, typer.Option(help="A table with ids, or a .npy or .npz matrix. There may be one for each type.")
]
Labels = Annotated[Path | None, typer.Option(help="A table with ids, or a .npy or .npz vector. Some may be missing.")]
Split = Annotated[
    str, typer.Option(metavar="N|FILE", help="Which of DATA's splits, the seed of a random one, or a file with yours.")
]
Read = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[FILE.]NAME=VALUE",
        help="How to read a table, where that is not plain: header=no, weight=count, labels.column=kind, ...",
    ),
]
TextModel = Annotated[
    str | None, typer.Option(metavar="NAME", help="A sentence-transformers model for the text, in place of TF-IDF.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N. auto takes CUDA when there is one.")]


def _budget(context: typer.Context, gibibytes: float | None) -> None:
    context.with_resource(dglgcl.memory_budget(gibibytes))


Memory = Annotated[
    float | None,
    typer.Option(metavar="GIB", callback=_budget, help="The budget on each machine. By default most of what is free."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result at --out.")]
Resume = Annotated[bool, typer.Option("--resume", help="Go on with the same command's stopped run.")]
CheckpointEvery = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="By default 30, or more where writing is slow.")
]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Any setting; may be repeated.")
]
Links = Annotated[
    bool, typer.Option("--links", help="Also score link prediction. It trains once more, without the held-out edges.")
]


class Select(str, Enum):
    last = "last"
    valid = "valid"


def parse_settings(assignments: list[str] | None, option: str = "--set", **options: object) -> dict[str, Any]:
    settings: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    for assignment in assignments or []:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        name = name.replace("-", "_")
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, not {assignment!r}")
        if name in ("preset", "device", "task", "split"):
            raise InputError(f"a {name} is chosen with --{name}, not with {option}")
        if name in settings:
            raise InputError(f"the setting {name} is given twice")
        settings[name] = None if value.lower() == "none" and option == "--set" else value
    return settings


def _split(text: str) -> int | Path:
    return int(text) if re.fullmatch("-?[0-9]+", text) else Path(text)


def _source(data: str | None, root: Path, features: Features, labels: Labels, split: str, read: Read) -> Any:
    return dglgcl.data.Source(data, root, tuple(features or ()), labels, _split(split), parse_settings(read, "--read"))


class _ListsSettings(TyperCommand):
    """`train METHOD --help` and `finetune --help` end with what `--set` takes."""

    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        self.first_word = next((word for word in arguments[:1] if not word.startswith("-")), None)
        return super().parse_args(context, arguments)

    def format_epilog(self, context: Any, formatter: Any) -> None:
        if self.name == "finetune":
            settings: Any = dglgcl.finetuning.FinetuneSettings
        elif self.first_word:
            settings = (method := dglgcl.methods.method_named(self.first_word)).settings_type
            formatter.write_paragraph()
            formatter.write_text(f"Presets of {method.title}: {', '.join(method.presets) or 'none'}")
        else:
            return formatter.write("\n`dglgcl train METHOD --help` lists a method's settings.\n")
        formatter.write(
            f"\nSettings, for --set NAME=VALUE:\n{dglgcl.settings.describe(settings.parameters(), formatter.width)}\n"
        )


def _print_version(wanted: bool) -> None:
    if wanted:
        print(dglgcl.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Self-supervised graph learning and structure learning that scales."""


@app.command(cls=_ListsSettings)
def train(
    method: Annotated[
        str, typer.Argument(metavar="METHOD", help="sublime, ftgcl, sail, autogcl, structural or propagation")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    data: Annotated[
        str | None, typer.Argument(metavar="DATA", help="A name or a path. Without it, structural generates graphs.")
    ] = None,
    root: Root = Path("data"),
    features: Features = None,
    labels: Labels = None,
    split: Split = "0",
    read: Read = None,
    preset: Annotated[str | None, typer.Option(help="One of the method's named sets of settings.")] = None,
    text_model: TextModel = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the nodes; 0 gives the untrained model.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Train on sampled batches of this many nodes.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes all randomness.  [default: 0]")] = None,
    device: Device = "auto",
    memory: Memory = None,
    assignments: Assignments = None,
    select: Annotated[Select, typer.Option(help="Keep the last epoch, or let validation labels pick.")] = Select.last,
    no_eval: Annotated[bool, typer.Option("--no-eval", help="Save the results without scoring them.")] = False,
    links: Links = False,
    semi_supervised: Annotated[
        bool, typer.Option("--semi-supervised", help="For autogcl on a collection: train on the split's labels too.")
    ] = False,
    start_from: Annotated[
        Path | None, typer.Option("--from", metavar="RUN", help="Train on from this run, perhaps on a grown graph.")
    ] = None,
    early_stopping: Annotated[
        int | None, typer.Option(metavar="STEPS", help="Stop when so many steps have not lowered the loss.")
    ] = None,
    tensorboard: Annotated[Path | None, typer.Option(metavar="DIR", help="Log the loss and its terms there.")] = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
    checkpoint_every: CheckpointEvery = None,
) -> None:
    """Train without labels, save the results, and score them if DATA has labels."""
    settings = parse_settings(assignments, epochs=epochs, batch_size=batch_size, seed=seed, text_model=text_model)
    callbacks: list[Any] = [] if early_stopping is None else [dglgcl.EarlyStopping(early_stopping)]
    callbacks += [dglgcl.TensorBoard(tensorboard)] if tensorboard else []
    with dglgcl.together(device):
        dglgcl.train_run(
            dglgcl.methods.method_named(method)(preset=preset, device=device, **settings),
            _source(data, root, features, labels, split, read),
            out,
            select=select.value,
            evaluate=not no_eval,
            links=links,
            semi_supervised=semi_supervised,
            callbacks=callbacks,
            start_from=start_from,
            overwrite=overwrite,
            resume=resume,
            checkpoint_every=checkpoint_every,
            progress=True,
        )


@app.command()
def compare(
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for the table and the report.")],
    methods: Annotated[str, typer.Option(metavar="A,B", help="By default, those that suit DATA.")] = "",
    seeds: Annotated[int, typer.Option(help="Fits of each method.")] = 3,
    root: Root = Path("data"),
    features: Features = None,
    labels: Labels = None,
    split: Split = "0",
    read: Read = None,
    text_model: TextModel = None,
    assignments: Assignments = None,
    device: Device = "auto",
    memory: Memory = None,
    overwrite: Overwrite = False,
    resume: Annotated[bool, typer.Option("--resume", help="It goes on with what --out holds anyway.")] = False,
) -> None:
    """Train several methods on one split, and rank them by validation labels or by held-out links."""
    dglgcl.compare(
        _source(data, root, features, labels, split, read),
        out,
        methods=[name for name in methods.split(",") if name.strip()],
        seeds=seeds,
        settings=parse_settings(assignments, text_model=text_model),
        device=device,
        overwrite=overwrite and not resume,
        progress=True,
    )


@app.command()
def predict(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder that `train` or `finetune` wrote.")],
    out: Annotated[Path, typer.Option(help="The file to write: .csv, .tsv or .parquet.")],
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help="New data. By default, the run's.")] = None,
    root: Root = Path("data"),
    features: Features = None,
    labels: Annotated[Path | None, typer.Option(help="Only to keep their column out of the features.")] = None,
    read: Read = None,
    smooth: Annotated[bool | None, typer.Option(help="Average over the graph. By default validation decides.")] = None,
    device: Device = "auto",
    memory: Memory = None,
    overwrite: Overwrite = False,
) -> None:
    """Give each node its class, value or labels, with a confidence."""
    source = _source(data, root, features, labels, "0", read) if data or features or labels or read else None
    dglgcl.runs.predict(run, source, out, smooth=smooth, device=device, overwrite=overwrite, progress=True)


@app.command()
def similar(
    run: Run,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="By default, all.")] = None,
    k: Annotated[int, typer.Option("-k", help="Results for each id.")] = 10,
    unlinked: Annotated[
        bool, typer.Option("--unlinked", help="Leave out its neighbours. On a bipartite graph, this recommends.")
    ] = False,
    kind: Annotated[
        str | None, typer.Option("--type", help="Of the ids; or to look among, for ids of another type.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A .csv, .tsv or .parquet file. By default CSV is printed.")] = None,
    device: Device = "auto",
    memory: Memory = None,
    overwrite: Overwrite = False,
) -> None:
    """List the nodes that are most like these, or that they are likeliest to link to."""
    options: dict[str, Any] = {"unlinked": unlinked, "type": kind, "out": out, "overwrite": overwrite}
    table = dglgcl.open_run(run, device=device).similar(ids or None, k, **options, progress=bool(out or not ids))
    if not out:
        print(dglgcl.runs.as_csv(table), end="")


@app.command()
def embed(
    run: Run,
    data: Data,
    out: Annotated[Path, typer.Option(help="The file to write: .parquet or .csv with ids, or .npy.")],
    root: Root = Path("data"),
    features: Features = None,
    labels: Labels = None,
    split: Split = "0",
    read: Read = None,
    device: Device = "auto",
    memory: Memory = None,
    overwrite: Overwrite = False,
) -> None:
    """Embed the nodes or graphs of DATA with a trained model."""
    source = _source(data, root, features, labels, split, read)
    dglgcl.runs.embed_to_file(run, source, out, device=device, overwrite=overwrite, progress=True)


@app.command()
def evaluate(
    run: Run,
    root: NewRoot = None,
    labels: Labels = None,
    split: Annotated[str | None, typer.Option(metavar="N|FILE", help="Another split than the run's.")] = None,
    read: Read = None,
    links: Links = False,
    device: Device = "auto",
    memory: Memory = None,
) -> None:
    """Score a run on the data that it was trained on, and put the scores in its metrics.json."""
    dglgcl.runs.Run(run, device).evaluate(
        root=root,
        labels=labels,
        split=split and _split(split),
        read=parse_settings(read, "--read"),
        links=links,
        progress=True,
    )


@app.command()
def export(
    run: Run,
    out: Annotated[Path, typer.Option(help="The file to write: .parquet, .csv or .tsv; for a graph also .dgl.")],
    graph: Annotated[bool, typer.Option("--graph", help="Write SUBLIME's learned graph instead.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a run's embeddings, or its learned graph, with your ids."""
    dglgcl.runs.Run(run, "cpu").export(out, graph=graph, overwrite=overwrite, progress=True)


@app.command()
def report(
    run: Run,
    out: Annotated[Path | None, typer.Option(help="The page to write.  [default: RUN/report.html]")] = None,
    root: NewRoot = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one HTML page that shows what a run learned."""
    dglgcl.runs.Run(run, "cpu").report(out, root=root, overwrite=overwrite, progress=True)


@app.command(cls=_ListsSettings)
def finetune(
    run: Run,
    data: Data,
    root: Root = Path("data"),
    features: Features = None,
    labels: Labels = None,
    split: Split = "0",
    read: Read = None,
    task: Annotated[str | None, typer.Option(help="node, link or graph. By default DATA's labels decide.")] = None,
    freeze: Annotated[int | None, typer.Option(help="Stages of the encoder that stay as they are.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the training labels.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Labelled graphs in a step.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes all randomness.  [default: 0]")] = None,
    device: Device = "auto",
    memory: Memory = None,
    assignments: Assignments = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the network, its predictions and its scores.")] = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
    checkpoint_every: CheckpointEvery = None,
) -> None:
    """Fine-tune a run on DATA's labels, and score it beside the same network from scratch."""
    settings = parse_settings(assignments, freeze=freeze, epochs=epochs, batch_size=batch_size, seed=seed)
    source = _source(data, root, features, labels, split, read)
    dglgcl.runs.finetune_run(
        run,
        source,
        out,
        task=task,
        settings=settings,
        device=device,
        overwrite=overwrite,
        resume=resume,
        checkpoint_every=checkpoint_every,
        progress=True,
    )


class _Stopped(BaseException):
    """Typer would swallow a KeyboardInterrupt, and a library's `except Exception` must not swallow this."""


def _stop(number: int, _frame: object) -> None:
    raise _Stopped(number)


def main() -> None:
    handlers = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        sys.exit(app(prog_name="dglgcl", args=sys.argv[1:] or ["--help"], standalone_mode=False))
    except _Stopped as stopped:
        print(
            "stopped"
            + "; the same command with --resume goes on" * (bool({"train", "finetune", "compare"} & {*sys.argv[1:2]})),
            file=sys.stderr,
        )
        sys.exit(128 + stopped.args[0])
    except (InputError, OSError, MemoryError) as error:
        sys.exit(f"error: {' '.join(str(error).splitlines()) or 'out of memory'}")
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer's usage errors have no public base class.
            raise
        print(f"error: {error.format_message()} See dglgcl --help.", file=sys.stderr)
        sys.exit(2)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
