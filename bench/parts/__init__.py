"""Measurements of Deskhand alone. Each module has `async def measure(rig) -> Figures`."""

import pkgutil
from importlib import import_module
from typing import TypeAlias

from bench.measure import Rig

# Rows by name, each with its figures by name. A figure's name ends in its unit.
Figures: TypeAlias = dict[str, dict[str, float]]

NAMES = [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


async def measure(name: str, rig: Rig) -> Figures:
    figures: Figures = await import_module(f"{__name__}.{name.replace('-', '_')}").measure(rig)
    return figures
