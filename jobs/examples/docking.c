/* A craft to bring to rest at the origin. See docking_c.py. */
#include <math.h>
#include <stdint.h>

enum { RUNNING = 1, TERMINATED = 2, TRUNCATED = 3 };

int32_t docking_reset(double *state, const double *random, const double *parameters) {
    state[0] = 2 * random[0] - 1; /* position */
    state[1] = 0;                 /* speed */
    return RUNNING;
}

int32_t docking_step(double *state, int32_t action, double *reward, const double *random,
                     const double *parameters) {
    state[1] = fmin(0.2, fmax(-0.2, state[1] + parameters[0] * (action - 1)));
    state[0] = fmin(1, fmax(-1, state[0] + state[1]));
    *reward = -1;
    return fabs(state[0]) < 0.1 && fabs(state[1]) < 0.03 ? TERMINATED : RUNNING;
}
