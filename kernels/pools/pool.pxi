# Where learners leave what they learned. Only the rows that they touched are ever walked.

cdef struct Outcome:
    # One learner's round so far.
    Py_ssize_t run, learner
    Py_ssize_t episodes, steps
    double total_reward
    # The rows that it touched, each once, with their changes and (if the pool asks) visits.
    Py_ssize_t count
    const uint32_t* rows
    const quad* changes
    const quad* visits


cdef class Pool(Owner):
    cdef Runs runs
    cdef readonly bint needs_visits

    cdef void take(self, const Outcome* outcome) noexcept nogil:
        pass


cdef class Reduction(Pool):
    """A pool that combines changes in a way that no order can alter.

    `contribution` is all zeros between rounds. Each run's part has an entry for each row, and
    then notes: the first is not zero if a learner diverged.
    """

    cdef readonly object contribution
    cdef char* entries
    cdef Py_ssize_t entry_size, run_size
    cdef uint32_t* touches  # by run and row: how many learners here touched it
    cdef uint32_t* touched  # by run: a list of those rows
    cdef Py_ssize_t* touched_count
    cdef bint exchanged

    def __init__(self, Runs runs, dtype: object, Py_ssize_t per_row, Py_ssize_t notes = 1):
        self.runs = runs
        entries = runs.rows + (notes + per_row - 1) // per_row
        self.contribution = aligned_zeros((runs.count, entries * per_row), dtype)
        self.entries = <char*>address(self.contribution)
        self.entry_size = per_row * self.contribution.itemsize
        self.run_size = entries * self.entry_size
        self.touches = <uint32_t*>self.allocate(runs.count * runs.rows * sizeof(uint32_t))
        self.touched = <uint32_t*>self.allocate(runs.count * (runs.rows + 1) * sizeof(uint32_t))
        self.touched_count = <Py_ssize_t*>self.allocate(runs.count * sizeof(Py_ssize_t))

    # What a subclass gives.

    cdef void add(self, const Outcome* outcome) noexcept nogil:
        """Combine a learner's finite changes into the entries."""
        pass

    cdef void note_divergence(self, Py_ssize_t run) noexcept nogil:
        (<uint8_t*>self.notes(run))[0] = 1

    cdef void close(self, Py_ssize_t run) noexcept nogil:
        """Called once this process's learners are all in."""
        pass

    cdef void move(self, Py_ssize_t run) noexcept nogil:
        """Move the touched weights and zero their entries."""
        pass

    # What it may use.

    @cython.final
    cdef inline void* entries_of(self, Py_ssize_t run) noexcept nogil:
        return self.entries + run * self.run_size

    @cython.final
    cdef inline void* notes(self, Py_ssize_t run) noexcept nogil:
        return <char*>self.entries_of(run) + self.runs.rows * self.entry_size

    @cython.final
    cdef inline uint32_t* touched_in(self, Py_ssize_t run) noexcept nogil:
        return self.touched + run * (self.runs.rows + 1)

    cdef void take(self, const Outcome* outcome) noexcept nogil:
        self.runs.count_merge(outcome.run)
        if not all_finite(<const float*>outcome.changes, 4 * outcome.count):
            self.note_divergence(outcome.run)
            return
        self.add(outcome)
        cdef uint32_t* touches = self.touches + outcome.run * self.runs.rows
        cdef uint32_t* touched = self.touched_in(outcome.run)
        cdef Py_ssize_t i, count = self.touched_count[outcome.run]
        cdef uint32_t row, before
        for i in range(outcome.count):
            row = outcome.rows[i]
            before = touches[row]
            touches[row] = before + 1
            touched[count] = row
            count += before == 0
        self.touched_count[outcome.run] = count

    def contribute(self) -> np.ndarray:
        """This process's part, for the caller to reduce in place with the others'."""
        cdef Py_ssize_t run
        for run in range(self.runs.count):
            self.settle(run)
        self.exchanged = True
        return self.contribution

    def apply(self, Py_ssize_t episode) -> None:
        """End the round: every run's weights become the merged ones."""
        cdef Py_ssize_t run
        with nogil:
            for run in range(self.runs.count):
                if self.exchanged:
                    self.list_filled_rows(run)
                else:
                    self.settle(run)
                if self.runs.active_in[run]:
                    self.move(run)
                    if self.has_diverged(run):
                        self.runs.diverge(run, episode)
                elif self.exchanged:
                    memset(self.entries_of(run), 0, self.run_size)
                self.touched_count[run] = 0
        self.exchanged = False

    cdef bint has_diverged(self, Py_ssize_t run) noexcept nogil:
        return (<uint32_t*>self.notes(run))[0] or not rows_are_finite(
            self.runs.table(run, 0), self.touched_in(run), self.touched_count[run]
        )

    cdef void settle(self, Py_ssize_t run) noexcept nogil:
        self.close(run)
        cdef uint32_t* touches = self.touches + run * self.runs.rows
        cdef uint32_t* touched = self.touched_in(run)
        cdef Py_ssize_t i
        for i in range(self.touched_count[run]):
            touches[touched[i]] = 0

    cdef void list_filled_rows(self, Py_ssize_t run) noexcept nogil:
        """Find the rows that any process touched."""
        cdef const quad_bits* entries = <const quad_bits*>self.entries_of(run)
        cdef Py_ssize_t row, part, count = 0, parts = self.entry_size // sizeof(quad_bits)
        cdef uint32_t* touched = self.touched_in(run)
        cdef quad_bits bits
        for row in range(self.runs.rows):
            bits = entries[row * parts]
            for part in range(1, parts):
                bits |= entries[row * parts + part]
            touched[count] = row
            count += any_bits(bits) != 0
        self.touched_count[run] = count
