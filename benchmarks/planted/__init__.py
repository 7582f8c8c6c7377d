"""Sixty operators, each in a correct version and in one with a planted fault."""

from benchmarks.planted import arithmetic, bits, crdts, intervals, money, strings
from benchmarks.planted.registry import PLANTED, Bounds, Planted

__all__ = ["PLANTED", "Bounds", "Planted", "arithmetic", "bits", "crdts", "intervals", "money", "strings"]
