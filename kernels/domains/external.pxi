# Users' own dynamics. Learners may have variants of them: member m plays in variant m mod n.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer

cdef object as_array = np.asarray
cdef object FLOAT32 = np.dtype(np.float32)


class BadOutput(Exception):
    """What an environment returned, in words that follow its name."""


cdef class External(Domain):
    cdef Py_ssize_t variants
    # Called with an exception from the user's side; it raises what the user should see.
    cdef object blame

    cdef int check(self, const Lanes* lanes, Py_ssize_t lane, double reward) except -1 nogil:
        """An infinite observation is clipped like any other; NaN has no place."""
        cdef Py_ssize_t dimension
        for dimension in range(self.dimensions):
            if lanes.state[dimension][lane] != lanes.state[dimension][lane]:
                with gil:
                    self.blame(BadOutput(f"NaN in dimension {dimension} of an observation"))
        if not isfinite(<float>reward):
            with gil:
                self.blame(BadOutput(f"a reward of {reward}"))
        return 0


@cython.final
cdef class Environments(External):
    """Gymnasium environments, one episode at a time. `variant(i)` gives each."""

    cdef object variant, take_step, shape, first_action

    def __init__(
        self,
        variant: object,
        Py_ssize_t variants,
        tuple shape,
        Py_ssize_t actions,
        first_action: int,
        blame: object,
    ):
        self.variant, self.variants, self.blame = variant, variants, blame
        self.shape, self.first_action = shape, first_action
        self.dimensions, self.actions, self.seats = np.prod(shape, dtype=int), actions, 1

    cdef int reset(self, Lanes* lanes, Py_ssize_t lane, Episode episode) except -1 nogil:
        with gil:
            try:
                environment = self.variant(episode.member % self.variants)
                self.take_step = environment.step
                # Under 2^31, since some simulators pass the seed on as a C int.
                result = environment.reset(seed=draw(&episode.stream) >> 1)
                observation, info = expect(result, 2, "reset")
                self.observe(lanes, observation, info)
            except (Exception, SystemExit) as error:
                self.blame(error)
        return self.check(lanes, 0, 0)

    cdef int step(self, Lanes* lanes) except -1 nogil:
        cdef double reward = 0
        with gil:
            try:
                result = self.take_step(self.first_action + lanes.action[0])
                observation, given, terminated, truncated, info = expect(result, 5, "step")
                try:
                    reward = given
                except TypeError:
                    raise BadOutput(f"a reward of {given!r}, which is not a number") from None
                lanes.reward[0] = reward
                lanes.ended[0] = TERMINATED if terminated else TRUNCATED if truncated else 0
                self.observe(lanes, observation, info)
            except (Exception, SystemExit) as error:
                self.blame(error)
        return self.check(lanes, 0, reward)

    cdef observe(self, Lanes* lanes, observation, info):
        try:
            values = as_array(observation, FLOAT32, "C")
        except (TypeError, ValueError):
            raise BadOutput(f"the observation {observation!r}, which is not numbers") from None
        if values.shape != self.shape:
            raise BadOutput(f"an observation of shape {values.shape}, not {self.shape}")
        cdef Py_buffer view
        cdef Py_ssize_t dimension
        PyObject_GetBuffer(values, &view, PyBUF_SIMPLE)
        for dimension in range(self.dimensions):
            lanes.state[dimension][0] = (<float*>view.buf)[dimension]
        PyBuffer_Release(&view)
        mask = info.get("action_mask") if info else None
        lanes.legal[0] = every_action(self.actions) if mask is None else self.legal(mask, lanes)

    cdef uint32_t legal(self, mask, const Lanes* lanes) except 0:
        mask = as_array(mask)
        if mask.shape != (self.actions,):
            raise BadOutput(f"an action_mask of shape {mask.shape}, not ({self.actions},)")
        cdef uint32_t legal = 0
        cdef Py_ssize_t action
        for action, allowed in enumerate(mask.tolist()):
            if allowed:
                legal |= 1U << action
        if not legal and not lanes.ended[0]:
            raise BadOutput("an action_mask that allows no action, though the episode goes on")
        return legal or every_action(self.actions)


cdef inline tuple expect(result, Py_ssize_t count, str method):
    if not isinstance(result, (tuple, list)) or len(result) != count:
        raise BadOutput(f"{result!r} from {method}, where Gymnasium has a tuple of {count}")
    return tuple(result)


ctypedef int32_t (*ResetFunction)(double*, const double*, const double*) noexcept nogil
ctypedef int32_t (*StepFunction)(
    double*, int32_t, double*, const double*, const double*
) noexcept nogil


cdef struct Variant:
    ResetFunction reset
    StepFunction step
    const double* parameters


@cython.final
cdef class Functions(External):
    """C functions over a state of doubles, as `prl.CompiledDomain` describes them."""

    cdef Variant* table
    cdef Variant* playing[MAX_LANES]  # by seat, like the next two
    cdef uint64_t streams[MAX_LANES]
    cdef double* states
    cdef double* random
    cdef Py_ssize_t state_size, randoms

    def __init__(
        self,
        list variants,
        Py_ssize_t dimensions,
        Py_ssize_t actions,
        Py_ssize_t state_size,
        Py_ssize_t randoms,
        blame: object,
    ):
        """Each variant is the two functions' addresses and an array of parameters."""
        self.dimensions, self.actions, self.blame = dimensions, actions, blame
        self.variants, self.state_size, self.randoms = len(variants), state_size, randoms
        self.states = <double*>self.allocate(MAX_LANES * state_size * sizeof(double))
        self.random = <double*>self.allocate(randoms * sizeof(double))
        self.table = <Variant*>self.allocate(self.variants * sizeof(Variant))
        self.buffers.append(variants)
        for index, (reset, step, parameters) in enumerate(variants):
            self.table[index] = Variant(
                <ResetFunction><size_t>reset,
                <StepFunction><size_t>step,
                <double*>address(parameters),
            )

    cdef int reset(self, Lanes* lanes, Py_ssize_t lane, Episode episode) except -1 nogil:
        cdef Py_ssize_t seat = lanes.seat[lane]
        cdef Variant* variant = &self.table[episode.member % self.variants]
        cdef double* state = self.states + seat * self.state_size
        self.playing[seat], self.streams[seat] = variant, episode.stream
        memset(state, 0, self.state_size * sizeof(double))
        cdef int32_t status = variant.reset(state, self.draws(seat), variant.parameters)
        if status != 1:
            with gil:
                self.blame(BadOutput(f"{status} from reset, where success is 1{hint(status)}"))
        return self.observe(lanes, lane, state, 0)

    cdef int step(self, Lanes* lanes) except -1 nogil:
        cdef Py_ssize_t lane, seat
        cdef Variant* variant
        cdef double* state
        cdef double reward
        cdef int32_t status
        for lane in range(lanes.count):
            seat, reward = lanes.seat[lane], 0
            variant, state = self.playing[seat], self.states + seat * self.state_size
            status = variant.step(
                state, lanes.action[lane], &reward, self.draws(seat), variant.parameters
            )
            if not 1 <= status <= 1 + TRUNCATED:
                with gil:
                    self.blame(BadOutput(f"{status} from step, not 1, 2 or 3{hint(status)}"))
            lanes.reward[lane], lanes.ended[lane] = reward, status - 1
            self.observe(lanes, lane, state, reward)
        return 0

    cdef inline const double* draws(self, Py_ssize_t seat) noexcept nogil:
        """Uniform in (0, 1), so that a logarithm of one is safe."""
        cdef Py_ssize_t i
        for i in range(self.randoms):
            self.random[i] = (draw(&self.streams[seat]) + 0.5) / 4294967296.0
        return self.random

    cdef inline int observe(
        self, Lanes* lanes, Py_ssize_t lane, const double* state, double reward
    ) except -1 nogil:
        cdef Py_ssize_t dimension
        for dimension in range(self.dimensions):
            lanes.state[dimension][lane] = state[dimension]
        return self.check(lanes, lane, reward)


cdef str hint(int32_t status):
    return "" if status else " (a numba cfunc returns 0 when it raises)"
