"""The other features, small and large, from Python, as commands and on a standing cluster."""

import timing
from jobs import Job
from lsss_dask.engine.cluster.connection import local_cluster
from workloads import Workshop

SMALL, LARGE = 5_000, 1_000_000


def jobs(workshop: Workshop, n_rows: int) -> dict[str, Job]:
    """In an order in which each model is fitted before it is used."""
    target, sites = workshop.parquet(n_rows, n_sites=8, misleading=True)
    fewer = max(n_rows // 10, SMALL)
    folder, label = workshop.folder, {"label": "y"}
    everyone, ours, out = folder / "everyone.zarr", folder / "ours.zarr", folder / "result.zarr"
    by_site, to = {**label, "group": "site"}, folder / "predictions.parquet"
    return {
        "fit every site": Job("fit", (None, sites), {**by_site, "out": everyone}),
        "predict, each row by its site": Job("predict", (everyone, sites), {"to": to}),
        "fit with a stored model as source": Job("fit", (target, everyone), {**label, "out": ours}),
        "predict with 3 reasons (a tenth of the large rows)": Job(
            "predict", (ours, workshop.parquet(fewer)[1]), {"to": to, "reasons": 3}
        ),
        "evaluate": Job("evaluate", (ours, sites), {**by_site, "out": out}),
        "clip": Job("clip", (sites,), {**by_site, "out": out}),
        "fit on text and dates (a tenth of the large rows)": Job(
            "fit", workshop.tickets(fewer), {**by_site, "out": out}
        ),
    }


def prepare(workshop: Workshop) -> None:
    """Make the inputs, and compile the kernels on the small ones."""
    jobs(workshop, workshop.scaled(LARGE))
    for job in jobs(workshop, SMALL).values():
        job.as_command()


def report(workshop: Workshop) -> None:
    small, large = jobs(workshop, SMALL), jobs(workshop, workshop.scaled(LARGE))
    columns = {}
    with local_cluster(2) as client:
        first = next(iter(small.values()))
        first.from_python(), first.as_submitted(client.scheduler.address)  # for their imports
        for size, own in {"small": small, "large": large}.items():
            timing.warm(*{path for job in own.values() for path in job.inputs})
            columns[f"{size}: Python"] = [job.from_python() for job in own.values()]
            columns[f"{size}: command"] = [job.as_command() for job in own.values()]
            submitted = [job.as_submitted(client.scheduler.address) for job in own.values()]
            columns[f"{size}: cluster"] = submitted
    timing.header("job", *columns, "MiB")
    for place, name in enumerate(small):
        seconds = (f"{costs[place].seconds:.1f}" for costs in columns.values())
        timing.row(name, *seconds, f"{columns['large: command'][place].mib:,.0f}")
