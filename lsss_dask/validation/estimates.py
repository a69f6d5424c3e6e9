"""What validation measured, as results state and store it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A metric, cross-validated on the target. Errors are standard errors."""

    metric: str
    value: float
    error: float
    gain: float  # over the target alone; positive is better, whichever way the metric runs
    gain_error: float  # smaller than `error` suggests, since both are measured on the same rows

    def __getattr__(self, name: str) -> float:
        """The value also goes by its metric's name, as in `estimate.auc`."""
        if name != vars(self).get("metric"):
            raise AttributeError(name)
        return self.value


@dataclass(frozen=True)
class Estimates:
    alone: Estimate
    pooled: Estimate  # with every source row at weight 1
    chosen: Estimate

    def part_of_chosen(self, share: float) -> Estimate:
        """The estimate with only this share of the chosen gain."""
        alone, chosen = self.alone, self.chosen
        value = alone.value + share * (chosen.value - alone.value)
        error = alone.error + share * (chosen.error - alone.error)
        return Estimate(chosen.metric, value, error, share * chosen.gain, share * chosen.gain_error)
