from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One row of the report."""

    name: str
    value: float
    unit: str
    detail: str = ""
