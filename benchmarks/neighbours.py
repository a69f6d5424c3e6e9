"""Which neighbour search is fastest, by the number of references and of dimensions?

    python benchmarks/neighbours.py

Prints microseconds of one core for each query, building the index included. FAISS takes part if
it is installed.
"""

import time
from importlib.util import find_spec

import numpy as np
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from lsss_dask.divergence.kd_tree import BoxTree
from lsss_dask.divergence.kernels import nearest_distances

K = 10


def with_faiss(queries, references, k):
    import faiss

    faiss.omp_set_num_threads(1)
    return faiss.knn(queries, references, k)


SEARCHES = {
    "our kernel": nearest_distances,
    "our k-d tree": lambda queries, references, k: BoxTree.of(references).kth_distances(queries, k),
    "SciPy KDTree": lambda queries, references, k: KDTree(references).query(queries, k),
    "scikit-learn brute": lambda queries, references, k: (
        NearestNeighbors(algorithm="brute").fit(references).kneighbors(queries, k)
    ),
    **({"FAISS flat": with_faiss} if find_spec("faiss") else {}),
}


def microseconds(search, queries, references):
    search(queries[:10], references, K)
    start = time.process_time()
    search(queries, references, K)
    return (time.process_time() - start) / len(queries) * 1e6


def main():
    rng = np.random.default_rng(0)
    print("| references | dimensions |", " | ".join(SEARCHES), "|")
    print("|---" * (2 + len(SEARCHES)) + "|")
    for n_references, widths in [(1024, (2, 4, 8, 16, 32, 64)), (20_000, (4, 8, 10, 12, 32))]:
        for width in widths:
            shapes = (4000, width), (n_references, width)
            arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
            times = (f"{microseconds(search, *arrays):.1f}" for search in SEARCHES.values())
            print(f"| {n_references:,} | {width} |", " | ".join(times), "|", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
