"""How far a learned table is from the exact utilities."""

import numpy as np

from prl.mdp.world import World


def learned_utilities(world: World, values: np.ndarray) -> np.ndarray:
    """From values by state and column: TD's only one, or the best available action's."""
    columns = world.greedy(values).clip(0) if values.shape[1] > 1 else 0
    utilities: np.ndarray = values[np.arange(world.states), columns]
    return utilities


def errors(world: World, values: np.ndarray, visits: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """One for each state that has been seen and has a finite utility."""
    counted = visits.any(axis=1) & np.isfinite(exact)
    sizes: np.ndarray = abs(learned_utilities(world, values)[counted] - exact[counted])
    return sizes


def root_mean_square(sizes: np.ndarray) -> float:
    return float(np.sqrt(np.mean(sizes**2))) if len(sizes) else np.nan
