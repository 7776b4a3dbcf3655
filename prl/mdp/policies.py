"""The lab's .policy files: an action for each state."""

import numpy as np

from prl.errors import PrlError
from prl.mdp.lab_format import converted
from prl.mdp.world import NO_ACTION, World


def read_policy(text: str, world: World) -> np.ndarray:
    """A wall or a terminal may have any action, or X as `qlearn` prints it."""
    words = text.split(maxsplit=world.states)
    policy = np.full(world.states, NO_ACTION, np.int32)
    numbers = converted(["0" if word == "X" else word for word in words[: world.states]])
    for state, (word, action) in enumerate(zip(words, numbers.tolist(), strict=False)):
        choices = world.choices[state, : world.choice_counts[state]].tolist()
        if choices and word != "X" and action in choices:
            policy[state] = action
        elif choices or action not in range(world.actions):
            allowed = ", ".join(map(str, choices)) or "none, so write 0"
            raise PrlError(
                f"the policy gives state {state} the action {word[:40]!r}, which is not available "
                f"there; its actions are {allowed}"
            )
    if len(words) != world.states:
        fault = f"ends before state {len(words)}" if len(words) < world.states else "is too long"
        raise PrlError(f"the policy {fault}: {world.name} has {world.states:,} states")
    return policy


def policy_lines(policy: np.ndarray, *, no_action: str = "0") -> list[str]:
    return [no_action if action == NO_ACTION else str(action) for action in policy.tolist()]
