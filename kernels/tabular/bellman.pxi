def sweep_utilities(
    world: object, double[::1] utilities, double gamma, double tolerance, Py_ssize_t most_sweeps
) -> bool:
    """Value iteration in place. Gives whether a sweep moved nothing by more than `tolerance`.

    Every state of a sweep reads the sweep before. A utility that is not finite stays as it is.
    """
    cdef const int32_t[:, ::1] choices = world.choices
    cdef const int32_t[::1] choice_counts = world.choice_counts, targets = world.targets
    cdef const int64_t[::1] first_move = world.first_move
    cdef const double[::1] chances = world.chances, rewards = world.rewards
    cdef double[::1] before = np.empty(world.states)
    cdef Py_ssize_t _sweep, state, choice, pair, move
    cdef double best, expected
    cdef double rounding = 1e-15  # a smaller move may go back and forth for ever
    cdef bint moved
    for _sweep in range(most_sweeps):
        memcpy(&before[0], &utilities[0], before.shape[0] * sizeof(double))
        moved = False
        for state in range(before.shape[0]):
            if choice_counts[state] == 0 or not isfinite(before[state]):
                continue
            best = -INFINITY
            for choice in range(choice_counts[state]):
                pair = state * choices.shape[1] + choices[state, choice]
                expected = 0
                for move in range(first_move[pair], first_move[pair + 1]):
                    expected += chances[move] * before[targets[move]]
                best = max(expected, best)
            best = utilities[state] = rewards[state] + gamma * best
            moved |= fabs(best - before[state]) > max(tolerance, rounding * fabs(best))
        if not moved:
            return True
        PyErr_CheckSignals()
    return False
