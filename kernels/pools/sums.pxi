# Merges that add changes up. The sums are integers, because a sum of floats depends on its order.

cdef enum:
    # A run's unit is this many bits below its bound: finer than a float32 resolves.
    FRACTION_BITS = 30


cdef struct RowSums:
    int64_t change[4]
    int64_t count[4]


cdef inline void take_sums(RowSums* entry, float unit, quad* change, quad* count) noexcept nogil:
    """Read an entry, and leave it zero."""
    cdef float sums[8]
    cdef Py_ssize_t i
    for i in range(8):
        sums[i] = (<int64_t*>entry)[i]
    memset(entry, 0, sizeof(RowSums))
    change[0], count[0] = (<quad*>sums)[0] * unit, (<quad*>sums)[1]


cdef class Sums(Reduction):
    """For each weight, the sum of its changes and a count. Reduce by SUM.

    With `by_visits` each change counts once for each visit; otherwise once, unless it is zero.
    """

    # By run: a power of two that no weight has passed. It sets the unit of the sums.
    cdef readonly object bound
    cdef float* bound_in

    def __init__(self, Runs runs, bint by_visits):
        super().__init__(runs, np.int64, sizeof(RowSums) // sizeof(int64_t))
        self.needs_visits = by_visits
        self.bound = np.zeros(runs.count, np.float32)
        self.bound_in = <float*>address(self.bound)
        cdef const uint32_t[::1] every_row = np.arange(runs.rows, dtype=np.uint32)
        for run in range(runs.count):
            self.stayed_finite(run, Touched(<uint32_t*>&every_row[0], runs.rows, NULL))

    @cython.final
    cdef inline float unit(self, Py_ssize_t run) noexcept nogil:
        """While all the weights are zero, nothing tells their scale."""
        return (self.bound_in[run] or <float>1) * <float>(1.0 / (1 << FRACTION_BITS))

    cdef bint stayed_finite(self, Py_ssize_t run, Touched touched) noexcept nogil:
        cdef float* bound = self.bound_in + run
        while any_past(self.runs.table(run, 0), touched.rows, touched.count, bound[0]):
            if bound[0] == FLT_MAX:
                return False
            bound[0] = min(max(bound[0] + bound[0], <float>(1.0 / (1LL << 60))), FLT_MAX)
        return True

    cdef float counts_as(self, const Outcome* outcome) noexcept nogil:
        """What a change adds to its weight's count, if not its visits: a whole number."""
        return 1

    cdef Py_ssize_t add(self, const Outcome* outcome, Touched touched) noexcept nogil:
        cdef RowSums* entries = <RowSums*>self.entries_of(outcome.run)
        cdef const uint32_t* rows = outcome.rows
        cdef const quad* changes = outcome.changes
        cdef const quad* visits = outcome.visits
        cdef bint by_visits = self.needs_visits
        cdef float per_unit = 1 / self.unit(outcome.run)
        # No sum can overflow. Only a run that is blowing up comes near this.
        cdef quad limit = splat((1LL << 62) // self.runs.learners)
        cdef quad change, count, each = splat(self.counts_as(outcome))
        cdef int64_t* entry
        cdef Py_ssize_t i, action
        for i in range(outcome.count):
            entry = <int64_t*>&entries[rows[i]]
            touch(&touched, rows[i])
            if by_visits:
                change, count = changes[i] * visits[i], visits[i]
            else:
                change = changes[i]
                count = where(<quad_bits>(change != QUAD_ZERO), each, QUAD_ZERO)
            change = greater(lesser(change * per_unit, limit), -limit)
            for action in range(4):
                entry[action] += <int64_t>(<float*>&change)[action]
            for action in range(4):
                entry[4 + action] += <int64_t>(<float*>&count)[action]
        return touched.count


@cython.final
cdef class Average(Sums):
    """The mean change: each learner's weighted by its visits, or else over all the learners."""

    cdef void move(self, Py_ssize_t run, Touched touched) noexcept nogil:
        cdef RowSums* entries = <RowSums*>self.entries_of(run)
        cdef quad* weights = self.runs.table(run, 0)
        cdef float unit = self.unit(run)
        # A count of changes is never above the learners, so this makes it just that.
        cdef quad change, count, least = splat(1 if self.needs_visits else self.runs.learners)
        cdef Py_ssize_t i
        for i in range(touched.count):
            take_sums(&entries[touched.rows[i]], unit, &change, &count)
            weights[touched.rows[i]] += change / greater(count, least)
