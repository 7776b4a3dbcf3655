# Merges that add changes up. The sums are integers, because a sum of floats depends on its order.

cdef enum:
    # A run's unit is this many bits below its largest weight: finer than a float32 resolves.
    FRACTION_BITS = 30


cdef struct RowSums:
    int64_t change[4]
    int64_t count[4]


cdef class Sums(Reduction):
    """For each weight, the sum of its changes and a count. Reduce by SUM.

    With `by_visits` each change counts once for each visit; otherwise once if there was any.
    """

    cdef bint by_visits
    # By run: the largest size that any weight has had. It sets the unit of the sums.
    cdef readonly object largest
    cdef float* largest_in

    def __init__(self, Runs runs, bint by_visits):
        super().__init__(runs, np.int64, sizeof(RowSums) // sizeof(int64_t))
        self.needs_visits, self.by_visits = True, by_visits
        self.largest = np.abs(runs.weights).max(axis=(1, 2))
        self.largest_in = <float*>address(self.largest)

    @cython.final
    cdef inline float unit(self, Py_ssize_t run) noexcept nogil:
        cdef int exponent
        frexpf(self.largest_in[run], &exponent)
        return ldexp(1, max(exponent, -60) - FRACTION_BITS)

    cdef void add(self, const Outcome* outcome) noexcept nogil:
        cdef RowSums* entries = <RowSums*>self.entries_of(outcome.run)
        cdef const uint32_t* rows = outcome.rows
        cdef const quad* changes = outcome.changes
        cdef const quad* visits = outcome.visits
        cdef float per_unit = 1 / self.unit(outcome.run)
        # No sum can overflow. Only a run that is blowing up comes near this.
        cdef quad limit = splat((1LL << 62) // self.runs.learners)
        cdef quad most = splat(INFINITY if self.by_visits else 1)
        cdef quad count, change
        cdef RowSums* entry
        cdef Py_ssize_t i, action
        for i in range(outcome.count):
            entry = &entries[rows[i]]
            count = lesser(visits[i], most)
            change = greater(lesser(changes[i] * count * per_unit, limit), -limit)
            for action in range(4):
                entry.change[action] += <int64_t>(<float*>&change)[action]
            for action in range(4):
                entry.count[action] += <int64_t>(<float*>&count)[action]

    cdef void move(self, Py_ssize_t run) noexcept nogil:
        cdef RowSums* entries = <RowSums*>self.entries_of(run)
        cdef quad* weights = self.runs.table(run, 0)
        cdef const uint32_t* touched = self.touched_in(run)
        cdef float unit = self.unit(run)
        cdef quad change = QUAD_ZERO, count = QUAD_ZERO, largest = splat(self.largest_in[run])
        cdef Py_ssize_t i, row, action
        for i in range(self.touched_count[run]):
            row = touched[i]
            for action in range(4):
                (<float*>&change)[action] = entries[row].change[action]
            for action in range(4):
                (<float*>&count)[action] = entries[row].count[action]
            memset(&entries[row], 0, sizeof(RowSums))
            weights[row] += self.step(run * self.runs.rows + row, change * unit, count)
            largest = greater(magnitude(weights[row]), largest)
        self.largest_in[run] = largest_of(largest)

    cdef quad step(self, Py_ssize_t row, quad change, quad count) noexcept nogil:
        """How far a row moves; not at all if its count is 0. `row` counts through all runs."""
        return QUAD_ZERO


@cython.final
cdef class Mean(Sums):
    """Federated averaging: the mean over all learners, whether they touched a weight or not."""

    def __init__(self, Runs runs):
        super().__init__(runs, by_visits=False)

    cdef quad step(self, Py_ssize_t row, quad change, quad count) noexcept nogil:
        return change / splat(self.runs.learners)


@cython.final
cdef class VisitWeighted(Sums):
    """The mean change, each learner's weighted by its visits."""

    def __init__(self, Runs runs):
        super().__init__(runs, by_visits=True)

    cdef quad step(self, Py_ssize_t row, quad change, quad count) noexcept nogil:
        return change / greater(count, splat(1))
