"""What people run today, each as a process of its own: python recipes.py NAME ARGUMENT..."""

import sys


def score_zarr(target: str, source: str, out: str) -> None:
    """The usual Dask recipe, as in dask-ml's `ParallelPostFit`. It only scores."""
    import dask.array as da
    import zarr
    from sklearn.ensemble import RandomForestClassifier

    rows = zarr.open_group(target, mode="r")
    forest = RandomForestClassifier(100, n_jobs=-1).fit(rows["X"][:], rows["y"][:])
    predict, X = forest.set_params(n_jobs=1).predict_proba, da.from_zarr(source, "X")
    beliefs = X.map_blocks(lambda block: predict(block)[:, 1], drop_axis=1, dtype="f8")
    scores = abs(da.from_zarr(source, "y") - beliefs)
    layout = {"shape": scores.shape, "chunks": scores.chunksize, "dtype": "f8"}
    scores.to_zarr(zarr.create_array(out, **layout, overwrite=True))


def score_parquet(target: str, source: str, out: str) -> None:
    """The same for a table."""
    import dask.dataframe as dd
    import pandas as pd
    from sklearn.ensemble import RandomForestClassifier

    rows = pd.read_parquet(target)
    labels = rows.pop("y")
    forest = RandomForestClassifier(100, n_jobs=-1).fit(rows, labels).set_params(n_jobs=1)

    def scores(part: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"score": abs(part.y - forest.predict_proba(part[rows.columns])[:, 1])})

    table = dd.read_parquet(source, columns=[*rows.columns, "y"])
    table.map_partitions(scores, meta={"score": "f8"}).to_parquet(out, overwrite=True)


def boost_everything(target: str, source: str, out: str) -> None:
    """Default LightGBM on all rows, with a column that names the site; the target's is 0."""
    import lightgbm
    import pandas as pd

    sources = pd.read_parquet(source)
    sources["site"] = pd.factorize(sources.site)[0] + 1
    rows = pd.concat([pd.read_parquet(target).assign(site=0), sources])
    labels = rows.pop("y")
    model = lightgbm.LGBMClassifier(verbose=-1).fit(rows, labels, categorical_feature=["site"])
    model.booster_.save_model(out)


def boosted_predictions(model: str, source: str, out: str) -> None:
    import dask.dataframe as dd
    import lightgbm
    import pandas as pd

    booster = lightgbm.Booster(model_file=model)

    def beliefs(part: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"belief": booster.predict(part.assign(site=0), num_threads=1)})

    table = dd.read_parquet(source, columns=booster.feature_name()[:-1])
    table.map_partitions(beliefs, meta={"belief": "f8"}).to_parquet(out, overwrite=True)


def catboost_csv(target: str, source: str, out: str) -> None:
    """Default CatBoost on both files, with a column that says which each row is from."""
    import pandas as pd
    from catboost import CatBoostClassifier

    rows = pd.concat(pd.read_csv(path).assign(site=i) for i, path in enumerate([target, source]))
    labels = rows.pop("y")
    CatBoostClassifier(silent=True, allow_writing_files=False).fit(rows, labels).save_model(out)


def read_zarr(*stores: str) -> None:
    import dask.array as da

    da.compute([da.from_zarr(store, name)[:].max() for store in stores for name in "Xy"])


def read_csv(path: str) -> None:
    from pyarrow import csv

    print(sum(map(len, csv.open_csv(path))))


def load_csv(path: str) -> None:
    from pyarrow import csv

    print(len(csv.read_csv(path)))


def filter_to_parquet(source: str, result: str, out: str) -> None:
    import dask.array as da
    import dask.dataframe as dd

    X = da.from_zarr(source, "X")
    kept = X[da.from_zarr(result, "mask").rechunk(X.chunks[:1])]
    columns = [f"x{i}" for i in range(X.shape[1])]
    dd.from_dask_array(kept, columns).to_parquet(out, overwrite=True, write_index=False)


def plan(target: str, source: str, out: str) -> None:
    """Everything that `submit` does on the client, short of connecting."""
    from dask.task_spec import Task

    from lsss_dask.engine.cluster.compatibility import sealed
    from lsss_dask.selection.select import plan_select

    graph = plan_select(target, source, out=out).graph
    sealed(graph.own.values(), Task("first", int))
    with open(f"{out}.txt", "w") as counts:
        print(max(graph.stages.values()), len(graph.own), file=counts)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
