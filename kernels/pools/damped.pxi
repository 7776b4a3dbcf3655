@cython.final
cdef class Damped(Sums):
    """A damped sum of the changes, with momentum."""

    cdef float gain, patience, momentum
    cdef readonly object velocity, age
    cdef quad* velocity_of
    cdef quad* age_of

    def __init__(self, Runs runs, float gain, float patience, float momentum):
        super().__init__(runs, by_visits=False)
        self.gain, self.patience, self.momentum = gain, patience, momentum
        self.velocity = aligned_zeros((runs.count, 4 * runs.rows), np.float32)
        self.age = aligned_zeros((runs.count, 4 * runs.rows), np.float32)
        self.velocity_of = <quad*>address(self.velocity)
        self.age_of = <quad*>address(self.age)

    cdef quad step(self, Py_ssize_t row, quad change, quad count) noexcept nogil:
        cdef float one = 1
        cdef quad_bits touched = <quad_bits>(count > QUAD_ZERO)
        cdef quad push = change * self.gain / (
            (count + (self.gain - one)) * (self.age_of[row] / splat(self.patience) + one)
        )
        cdef quad velocity = self.velocity_of[row] * self.momentum + push
        self.velocity_of[row] = where(touched, velocity, self.velocity_of[row])
        self.age_of[row] += where(touched, QUAD_ZERO + one, QUAD_ZERO)
        return where(touched, push + velocity * self.momentum, QUAD_ZERO)
