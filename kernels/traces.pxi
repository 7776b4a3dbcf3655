# One learner's changes and eligibility traces, at a cost of O(tilings) a step.
#
# The weights that a learner starts from are shared and never written. Each row that it touches
# gets the next free slot, and is worth
#     start + change + trace * credit,        its true trace being trace * fade.
# `fade` is (gamma lambda)^k and `credit` sums alpha delta fade, so one step of learning alters
# two numbers and no rows. Before `fade` is small enough to cost precision, `fold` moves the
# credit into the changes; slots are dense, so that is one vectorised pass.
#
# `change + trace * credit` is always formed first and row by row. It is then exactly 0 for a weight
# that has not moved, so that rounding never settles a tie between actions.

cdef struct Traces:
    uint32_t* slot_of  # by row; 0 if it has none
    uint32_t* row_of  # by slot, like the next three
    quad* change
    quad* trace
    quad* visits
    Py_ssize_t slots  # the next free one; slot 0 is never used
    float credit, fade


cdef inline void read_rows(
    Traces* traces,
    const quad* start,
    const uint32_t* rows,
    uint32_t part,
    Py_ssize_t tilings,
    uint32_t* slots,
    quad* value,
    quad* traced,
) noexcept nogil:
    """Give the active rows slots, and sum their values and their (stored) traces."""
    cdef uint32_t* slot_of = traces.slot_of
    cdef uint32_t* row_of = traces.row_of
    cdef const quad* change = traces.change
    cdef const quad* trace = traces.trace
    cdef float credit = traces.credit
    cdef quad value_sum = QUAD_ZERO, trace_sum = QUAD_ZERO
    cdef uint32_t row, slot, unseen, free_slot = traces.slots
    cdef Py_ssize_t tiling
    for tiling in range(tilings):
        # No branch here: whether a row is new cannot be predicted.
        row = rows[tiling] + part
        slot = slot_of[row]
        unseen = slot == 0
        slot |= free_slot & -unseen
        row_of[free_slot] = row
        free_slot += unseen
        slot_of[row] = slot
        slots[tiling] = slot
        value_sum += start[row] + (change[slot] + trace[slot] * credit)
        trace_sum += trace[slot]
    traces.slots = free_slot
    value[0], traced[0] = value_sum, trace_sum


cdef inline void replace_traces(
    Traces* traces, const uint32_t* slots, Py_ssize_t tilings, quad mark
) noexcept nogil:
    """Set the rows' true traces to `mark`, leaving their values as they are."""
    cdef quad* change = traces.change
    cdef quad* trace = traces.trace
    cdef float credit = traces.credit
    cdef Py_ssize_t tiling, slot
    mark = mark / splat(traces.fade)
    for tiling in range(tilings):
        slot = slots[tiling]
        change[slot] = (change[slot] + trace[slot] * credit) - mark * credit
        trace[slot] = mark


cdef inline void raise_traces(
    Traces* traces, const uint32_t* slots, Py_ssize_t tilings, quad mark, quad shift
) noexcept nogil:
    """Add `mark` to the rows' true traces, and `shift` to their values."""
    cdef quad* change = traces.change
    cdef quad* trace = traces.trace
    cdef float credit = traces.credit
    cdef quad raised
    cdef Py_ssize_t tiling, slot
    mark = mark / splat(traces.fade)
    for tiling in range(tilings):
        slot = slots[tiling]
        raised = trace[slot] + mark
        change[slot] = (change[slot] + trace[slot] * credit + shift) - raised * credit
        trace[slot] = raised


cdef inline void count_visits(
    Traces* traces, const uint32_t* slots, Py_ssize_t tilings, quad chosen
) noexcept nogil:
    cdef quad* visits = traces.visits
    cdef Py_ssize_t tiling
    for tiling in range(tilings):
        visits[slots[tiling]] += chosen


cdef void fold(Traces* traces) noexcept nogil:
    """Make the changes and traces the true ones. A fade of 0 ends all traces."""
    cdef float* change = <float*>traces.change
    cdef float* trace = <float*>traces.trace
    cdef float credit = traces.credit, fade = traces.fade, faded
    cdef float vanishing = 1e-20, gone = 0  # dropped before it can be subnormal, which is slow
    cdef Py_ssize_t i
    for i in range((4 * traces.slots + 15) & -16):
        change[i] += trace[i] * credit
        faded = trace[i] * fade
        trace[i] = faded if fabsf(faded) > vanishing else gone
    traces.credit, traces.fade = 0, 1


cdef inline void fold_only(Traces* traces, const uint32_t* slots, Py_ssize_t count) noexcept nogil:
    """`fold` with a fade of 0, when no other slots have traces."""
    cdef Py_ssize_t i
    for i in range(count):
        traces.change[slots[i]] += traces.trace[slots[i]] * traces.credit
        traces.trace[slots[i]] = QUAD_ZERO
    traces.credit, traces.fade = 0, 1


cdef inline void forget(Traces* traces, bint visits_too) noexcept nogil:
    """Free every slot, once its traces have ended."""
    cdef Py_ssize_t slot
    for slot in range(1, traces.slots):
        traces.slot_of[traces.row_of[slot]] = 0
    memset(traces.change, 0, traces.slots * sizeof(quad))
    if visits_too:
        memset(traces.visits, 0, traces.slots * sizeof(quad))
    traces.slots = 1
