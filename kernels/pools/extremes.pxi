# Merges in which each weight takes one learner's change.


@cython.final
cdef class Extremes(Reduction):
    """Each weight's least value over the learners (reduce by MIN), or its greatest (MAX).

    All learners start from the same weights, so the least change gives the least weight.
    """

    cdef float direction
    cdef bint notes_lengths

    def __init__(self, Runs runs, bint greatest, bint notes_lengths = False):
        super().__init__(runs, np.float32, 4, 1 + notes_lengths * runs.learners)
        self.direction = 1 if greatest else -1
        self.notes_lengths = notes_lengths

    def take_lengths(self) -> np.ndarray:
        """After a round, the steps of each learner, by run and learner."""
        first = 4 * self.runs.rows + 1
        notes = self.contribution[:, first:first + self.runs.learners]
        lengths = np.abs(notes)
        notes[:] = 0
        return lengths

    cdef inline quad further(self, quad a, quad b, float direction) noexcept nogil:
        return where(<quad_bits>(a * direction > b * direction), a, b)

    cdef void add(self, const Outcome* outcome) noexcept nogil:
        cdef quad* entries = <quad*>self.entries_of(outcome.run)
        cdef const uint32_t* touches = self.touches + outcome.run * self.runs.rows
        cdef const uint32_t* rows = outcome.rows
        cdef const quad* changes = outcome.changes
        cdef float direction = self.direction
        cdef quad_bits first
        cdef Py_ssize_t i
        for i in range(outcome.count):
            first = <quad_bits>(splat_bits(touches[rows[i]]) == 0)
            entries[rows[i]] = where(
                first, changes[i], self.further(changes[i], entries[rows[i]], direction)
            )
        if self.notes_lengths:
            (<float*>self.notes(outcome.run))[1 + outcome.learner] = direction * outcome.steps

    cdef void note_divergence(self, Py_ssize_t run) noexcept nogil:
        (<float*>self.notes(run))[0] = self.direction

    cdef void close(self, Py_ssize_t run) noexcept nogil:
        cdef quad* entries = <quad*>self.entries_of(run)
        cdef const uint32_t* touches = self.touches + run * self.runs.rows
        cdef const uint32_t* touched = self.touched_in(run)
        cdef int32_t learners = self.runs.active_here(run)
        cdef float direction = self.direction
        cdef quad_bits by_all
        cdef Py_ssize_t i, row
        if learners == 0:  # Leave the choice to the other processes.
            for row in range(self.runs.rows):
                entries[row] = splat(-direction * <float>INFINITY)
        for i in range(self.touched_count[run]):
            # A learner that did not touch a row offers a change of zero.
            row = touched[i]
            by_all = <quad_bits>(splat_bits(touches[row]) == learners)
            entries[row] = where(
                by_all, entries[row], self.further(entries[row], QUAD_ZERO, direction)
            )

    cdef void move(self, Py_ssize_t run) noexcept nogil:
        cdef quad* entries = <quad*>self.entries_of(run)
        cdef quad* weights = self.runs.table(run, 0)
        cdef const uint32_t* touched = self.touched_in(run)
        cdef Py_ssize_t i, row
        for i in range(self.touched_count[run]):
            row = touched[i]
            weights[row] += entries[row]
            entries[row] = QUAD_ZERO


@cython.final
cdef class LargestChange(Reduction):
    """Each weight takes the change of largest size; a fall wins a tie. Reduce by MAX.

    An entry is the change's bits with the sign moved last, so that entries order by size.
    """

    def __init__(self, Runs runs):
        super().__init__(runs, np.uint32, 4)

    cdef void add(self, const Outcome* outcome) noexcept nogil:
        cdef uint32_t* entries = <uint32_t*>self.entries_of(outcome.run)
        cdef uint32_t* entry
        cdef uint32_t bits[4]
        cdef Py_ssize_t i, action
        for i in range(outcome.count):
            entry = entries + 4 * <Py_ssize_t>outcome.rows[i]
            memcpy(bits, &outcome.changes[i], sizeof(bits))
            for action in range(4):
                bits[action] = max(entry[action], bits[action] << 1 | bits[action] >> 31)
            memcpy(entry, bits, sizeof(bits))

    cdef void move(self, Py_ssize_t run) noexcept nogil:
        cdef quad_bits* entries = <quad_bits*>self.entries_of(run)
        cdef quad* weights = self.runs.table(run, 0)
        cdef const uint32_t* touched = self.touched_in(run)
        cdef Py_ssize_t i, row
        for i in range(self.touched_count[run]):
            row = touched[i]
            weights[row] += <quad>((entries[row] >> 1 & 0x7fffffff) | entries[row] << 31)
            entries[row] = <quad_bits>QUAD_ZERO
