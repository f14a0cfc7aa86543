"""The rank correlation of each estimated centrality with the exact one, on a graph of up to 20,000 nodes."""

import time

from scipy.stats import spearmanr

from dglgcl.data.source import Source
from dglgcl.structure import CENTRALITIES, centralities

from .common import load, new_parser, report


def main() -> None:
    args = new_parser(__doc__).parse_args()
    dataset, tables, seconds = load(Source(args.data, args.root)), [], []
    for exact in (True, False):
        started = time.perf_counter()
        tables.append(centralities(dataset.one_graph, exact=exact).T)
        seconds.append(time.perf_counter() - started)
    rows = [
        {"centrality": name, "Spearman": float(spearmanr(*pair).statistic)}
        for name, *pair in zip(CENTRALITIES, *tables, strict=True)
    ]
    report(f"{dataset.name}: exact {seconds[0]:.1f} s, estimated {seconds[1]:.1f} s", rows, args.json)


if __name__ == "__main__":
    main()
