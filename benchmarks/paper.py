"""Redo Tables 1-6 and Figures 1-4 of the LSSS paper, and print our numbers beside the paper's.

python benchmarks/paper.py --data FOLDER [--repeats 100] [--figures docs/figures]
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import click
import numpy as np
import zarr
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.svm import LinearSVC

import lsss_dask
from lsss_dask.arrays import stack_rows
from public_data import Task, paper_tasks

OTHERS = ("tradaboost", "dynamic-tradaboost", "trbagg", "double-bootstrap")
PRINTED_METHODS = ("target", "lsss", *OTHERS)

# From the paper: the target's size, the source's, the p-value, and the AUC of each method above.
PRINTED = {
    "S1": (1799, 3086, 0.174, "0.531 0.531 0.546 0.547 0.541 0.531"),
    "S2": (1799, 2547, 0.274, "0.531 0.556 0.553 0.535 0.557 0.531"),
    "S3": (1799, 2902, 0.237, "0.53 0.559 0.552 0.537 0.559 0.534"),
    "S4": (1799, 2240, 0.465, "0.531 0.611* 0.599 0.596 0.605 0.592"),
    "S5": (1799, 2246, 0.446, "0.531 0.614* 0.575 0.587 0.602 0.591"),
    "comp vs sci": (3930, 4900, 0.303, "0.506 0.614* 0.539 0.532 0.523 0.513"),
    "comp vs talk": (4482, 3652, 0.390, "0.501 0.778* 0.662 0.677 0.639 0.526"),
    "rec vs sci": (3961, 3965, 0.343, "0.514 0.648 0.640 0.645 0.651 0.522"),
    "rec vs talk": (3669, 3561, 0.320, "0.507 0.659* 0.615 0.62 0.573 0.523"),
    "sci vs talk": (3374, 3828, 0.340, "0.510 0.691* 0.641 0.65 0.623 0.524"),
    "orgs vs people": (1016, 1046, 0.372, "0.72 0.753 0.734 0.737 0.768* 0.756"),
    "orgs vs places": (1079, 1080, 0.272, "0.705 0.736* 0.714 0.694- 0.717 0.707"),
    "people vs places": (1239, 1210, 0.146, "0.704 0.704 0.613- 0.601- 0.666- 0.690-"),
}

Measured = list[tuple[Task, lsss_dask.Comparison]]


def svm() -> LinearSVC:
    """The paper says only "SVM (default setting)": here linear, C = 1, with no class weights."""
    return LinearSVC(dual=False, tol=1e-3)


def measure(task: Task, repeats: int) -> lsss_dask.Comparison:
    click.echo(f"{task.family}: {task.name}", err=True)
    methods = (*PRINTED_METHODS, "pool")
    return lsss_dask.compare(
        task.target, task.source, svm(), methods=methods, repeats=repeats,
        train_size=task.n_train, balance="tpr",
    )  # fmt: skip


def split(task: Task) -> tuple[tuple, tuple]:
    """One stratified draw of the target's training rows, and the rest."""
    X, X_test, y, y_test = train_test_split(
        *task.target, train_size=task.n_train, stratify=task.target[1], random_state=0
    )
    return (X, y), (X_test, y_test)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    click.echo(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        click.echo(f"| {' | '.join(map(str, row))} |")


def relevance_rows(measured: Measured) -> Iterable[list[str]]:
    for task, result in measured:
        n_target, n_source, p_value, _ = PRINTED[task.name]
        yield [
            task.name,
            f"{len(task.target[1])} ({n_target})",
            f"{len(task.source[1])} ({n_source})",
            f"{np.median(result.p_values):.2g} ({p_value:.3f})",
            f"{result.p_values.min():.1g} to {result.p_values.max():.2g}",
            f"{np.mean(result.p_values >= 0.2):.0%}",
        ]


def auc_rows(measured: Measured) -> Iterable[list[str]]:
    for task, result in measured:
        yield [task.name, "printed", *PRINTED[task.name][3].split(), "", ""]
        for form, aucs in (("from labels", result.hard_aucs), ("from scores", result.aucs)):
            marks = {method: result.judge(aucs[method] - aucs["target"])[2] for method in aucs}
            yield ["", form, *(f"{aucs[method].mean():.3f}{marks[method]}" for method in aucs)]


def gain_rows(measured: Measured) -> Iterable[list[str]]:
    results = [result for _, result in measured]
    for method in list(results[0].aucs)[1:]:
        row = [method]
        for aucs in ([each.hard_aucs for each in results], [each.aucs for each in results]):
            gains = [np.mean(each[method] - each["target"]) for each in aucs]
            row += [f"{np.mean(gains):+.3f}", f"{min(gains):+.3f}"]
        yield row


def command_line_rows(tasks: Sequence[Task]) -> Iterable[list[str]]:
    """Each task as a user runs it: from Zarr stores, on a local cluster, in a new process."""
    for task in tasks:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "lsss_dask_cli", "select", "--rule", "lsss", "--json"]
            for role, (X, y) in (("target", split(task)[0]), ("source", task.source)):
                zarr.save_group(f"{folder}/{role}.zarr", X=X, y=y)
                command += [f"--{role}", f"{folder}/{role}.zarr"]
            command += ["--out", f"{folder}/out.zarr", "--workers", "1"]
            result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        p_values = f"{result['p_value']:.2g} ({PRINTED[task.name][2]:.3f})"
        kept = f"{result['n_selected']} of {result['n_source']}"
        yield [task.name, p_values, f"{result['effect_size']:.2f}", kept]


def growing_subsets(task: Task) -> Figure:
    """Figure 1: p-values and AUC as source rows are added in the order of their scores."""
    (X, y), (X_test, y_test) = split(task)
    result = lsss_dask.select((X, y), task.source, rule="lsss")
    order = np.argsort(result.scores, kind="stable")
    sizes = np.linspace(1, len(order), 40).astype(int)
    subset_p, aucs = [], []
    for rows in (order[:size] for size in sizes):
        subset_p.append(lsss_dask.p_value(result.target_scores, result.scores[rows]).p_value)
        model = svm().fit(stack_rows([X, task.source[0][rows]]), np.r_[y, task.source[1][rows]])
        answers = model.decision_function(X_test), model.predict(X_test)
        aucs.append([roc_auc_score(y_test, answer) for answer in answers])

    figure = Figure(figsize=(8, 2.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(
        sizes, np.c_[subset_p, result.row_p_values[order[sizes - 1]]], label=["subset", "row"]
    )
    right.plot(sizes, aucs, label=["from scores", "from labels"])
    for axes, measure_name in ((left, "p-value"), (right, "AUC")):
        axes.set(xlabel=f"source rows added ({task.name})", ylabel=measure_name)
        axes.legend()
    return figure


def gains_by_p_value(measured: Measured) -> Figure:
    """Figures 2 to 4: the other methods' gains, with tasks in the order of our p-value."""
    measured = sorted(measured, key=lambda pair: np.median(pair[1].p_values))
    names = [f"{task.name}\n{np.median(result.p_values):.2g}" for task, result in measured]
    figure = Figure(figsize=(10, 3), layout="constrained")
    forms = {"labels": "hard_aucs", "scores": "aucs"}
    for axes, (form, field) in zip(figure.subplots(1, 2), forms.items(), strict=True):
        aucs = [getattr(result, field) for _, result in measured]
        for method in OTHERS:
            gains = [np.mean(each[method] - each["target"]) for each in aucs]
            axes.plot(names, gains, "o-", label=method)
        axes.axhline(0, color="grey", linewidth=0.8)
        axes.set(xlabel="task and median p-value", ylabel=f"gain in AUC from {form}")
        axes.tick_params(labelsize=8)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def report(measured: Measured, folder: Path) -> None:
    families: dict[str, Measured] = {}
    for task, result in measured:
        families.setdefault(task.family, []).append((task, result))
    header = ["task", "target rows", "source rows", "median p", "range of p", "accepted"]
    for number, (name, family) in enumerate(families.items(), 1):
        print_table(f"Table {number}: {name}", header, relevance_rows(family))
    for number, (name, family) in enumerate(families.items(), 4):
        print_table(
            f"Table {number}: {name}", ["task", "AUC", *family[0][1].aucs], auc_rows(family)
        )
    header = ["method", "from labels: mean", "worst", "from scores: mean", "worst"]
    print_table("Gain over the target alone, on all tasks", header, gain_rows(measured))
    rows = list(command_line_rows([task for task, _ in families["Landmine"]]))
    print_table("Landmine through the command line", ["task", "p", "effect size", "kept"], rows)

    first = growing_subsets(families["Reuters-21578"][0][0])
    folder.mkdir(parents=True, exist_ok=True)
    for number, figure in enumerate([first, *map(gains_by_p_value, families.values())], 1):
        figure.savefig(folder / f"paper-{number}.png", dpi=80)


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--repeats", default=100, show_default=True, help="Holdouts of each target.")
@click.option("--figures", default="docs/figures", show_default=True, type=Path)
def main(data: Path, repeats: int, figures: Path) -> None:
    report([(task, measure(task, repeats)) for task in paper_tasks(data)], figures)


if __name__ == "__main__":
    main()
