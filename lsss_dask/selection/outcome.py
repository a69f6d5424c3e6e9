"""What `auto` reports about its choice. This is stored with the result."""

from dataclasses import dataclass

from lsss_dask.validation.estimates import Estimates


@dataclass(frozen=True)
class AutoOutcome:
    choice: str  # in words
    rows: str  # "none", "some" or "all"
    estimator: str
    alike: bool  # whether validation found the source indistinguishable from the target
    estimates: Estimates | None  # None if the target is too small
    together: Estimates | None  # with all the sources, if there are several
    #: Among several sources, this one's share of the weight that was given. `estimates` is then
    #: `together` with that share of the chosen gain. If None, the source was validated by itself.
    share: float | None = None
    n_validated: int = 0  # target rows that were tested, if that was recorded
    n_sampled: int = 0  # source rows that stood for the rest in the trials, if not all were used
