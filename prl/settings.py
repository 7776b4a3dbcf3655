"""Every key of a study, declared once with its type, range, default and help."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct


def about(text: str, *, swept: bool = True, **limits: Any) -> Meta:
    return Meta(description=text, extra={"swept": swept}, **limits)


def fixed(text: str, **limits: Any) -> Meta:
    return about(text, swept=False, **limits)


MAX_EPISODES = 10**9
MAX_STEPS = 10**9
# What `step_cutoff = 0` still stops at, so that a policy that never ends cannot hang a job.
SAFETY_CUTOFF = 10**6

Episode = Annotated[int, Meta(ge=1, le=MAX_EPISODES)]
Baseline = Literal["equal-time", "equal-episodes", "equal-steps"]
Record = Literal["steps", "eval-steps", "approximators", "learners"]


class Settings(Struct, frozen=True, kw_only=True, rename={"lambda_": "lambda"}):
    """One arm's settings. The defaults are mountain car's; another domain may have its own."""

    domain: Annotated[
        str, about("a built-in domain, gym:ID, mdp:WORLD or my_module:factory", min_length=1)
    ] = "mountain-car"
    formulation: Annotated[
        Literal["optimistic", "pessimistic"],
        about("whether weights of zero overrate states (rewards below 0) or underrate them"),
    ] = "optimistic"
    goal_value: Annotated[
        Literal["zero", "bootstrap"],
        about("a terminal state's value: 0, or read from the weights as the thesis does"),
    ] = "zero"

    algorithm: Annotated[
        Literal["sarsa", "true-online-sarsa", "q-learning", "td"],
        about("the update rule; td is for tabular domains"),
    ] = "sarsa"
    traces: Annotated[
        Literal["replacing", "accumulating"],
        about("the kind of trace; true-online-sarsa has its own"),
    ] = "replacing"
    alpha: Annotated[
        float, about("the step size of each weight (default: 0.5 / tilings)", gt=0, le=1000)
    ] = 0.05
    lambda_: Annotated[float, about("the decay of traces", ge=0, le=1)] = 0.9
    gamma: Annotated[float, about("the discount", ge=0, le=1)] = 1.0
    epsilon: Annotated[float, about("the chance of a random action", ge=0, le=1)] = 0.0
    tilings: Annotated[int, about("how many grids overlap", ge=1, le=1024)] = 10
    tiles: Annotated[int | str, about("cells along each dimension: 9, or one each as 9x17")] = 9
    tile_groups: Annotated[
        str, about("groups of dimensions that the tilings take in turn, as 0+1/2+3")
    ] = ""
    hash_size: Annotated[
        int, about("hash any tiling with more cells into this many; 0 for never", ge=0)
    ] = 0

    r_plus: Annotated[
        float,
        about("tabular: the hoped-for value of an action tried too seldom", ge=-1e30, le=1e30),
    ] = 2.0
    ne: Annotated[
        int, about("tabular: the tries until an action's own value counts", ge=0, le=10**18)
    ] = 100
    ties: Annotated[
        Literal["least-tried", "first"],
        about("tabular: which of the most hopeful actions to take; the lab's is first"),
    ] = "least-tried"
    step_size_from: Annotated[
        Literal["sum", "share"],
        about("tabular: the count of visits that sets the step size (default: sum; td: share)"),
    ] = "sum"

    merge: Annotated[
        str, about("a built-in merge or my_module:MyMerge (default: by domain)", min_length=1)
    ] = "none"
    merge_every: Annotated[Episode, about("episodes between merges")] = 1
    learners: Annotated[int, about("learners in a run, on any number of ranks", ge=1, le=65536)] = (
        20
    )
    step_cutoff: Annotated[
        int, about(f"the most steps in an episode; 0 for {SAFETY_CUTOFF:,}", ge=0, le=MAX_STEPS)
    ] = 100
    episodes: Annotated[Episode, about("episodes for each learner")] = 100
    solo_finish: Annotated[
        bool, about("before each evaluation, one learner goes on with a copy for a fifth as long")
    ] = False

    repetitions: Annotated[int, fixed("independent runs of each arm", ge=1, le=10**6)] = 30
    seed: Annotated[int, fixed("the root of every random stream", ge=0, le=2**63 - 1)] = 0
    test_states: Annotated[int, fixed("starts in each evaluation", ge=1, le=10**6)] = 300
    eval_limit: Annotated[int, fixed("the most steps from each start", ge=1, le=MAX_STEPS)] = 5000
    eval_at: Annotated[
        tuple[Episode, ...], fixed("the episodes to evaluate (default: 1, 2, 3, 5, 7, 10, 15...)")
    ] = ()
    eval_every: Annotated[
        int, fixed("evaluate every so many episodes instead", ge=0, le=MAX_EPISODES)
    ] = 0
    baselines: Annotated[tuple[Baseline, ...], fixed("single learners to compare with")] = (
        "equal-time",
        "equal-episodes",
    )
    record: Annotated[tuple[Record, ...], fixed("what else to keep in the results file")] = ()
    surface_every: Annotated[
        int, fixed("keep the value surface every so many episodes", ge=0, le=MAX_EPISODES)
    ] = 0
    start_from: Annotated[str, fixed("a results file whose weights to start from")] = ""
    start_arm: Annotated[str, fixed("its arm, if it has several")] = ""
    domain_args: Annotated[dict[str, Any], fixed("the domain's own arguments and bounds")] = {}

    # Not keys. A merge's parameter X is set by the key merge_X.
    merge_args: dict[str, Any] = {}
    # The cutoff of the solo finish, where that is not `step_cutoff`.
    solo_cutoff: int | None = None

    @property
    def longest_episode(self) -> int:
        return self.step_cutoff or SAFETY_CUTOFF


class Options(Struct, frozen=True, kw_only=True):
    """How a job is run. None of these changes a result."""

    out: Annotated[str, fixed("the results file (default: a new dated name)", min_length=1)] = ""
    team_size: Annotated[
        int, fixed("the most ranks that share a run's learners (default: one a learner)", ge=1)
    ] = 2**31
    threads: Annotated[
        int, fixed("threads when there is no launcher (default: one a core)", ge=1, le=4096)
    ] = 0
    shard: Annotated[str, fixed("I/N: run every Nth repetition, starting from I")] = "0/1"
    resume: Annotated[bool, fixed("finish or extend the study in --out, or start it")] = False
    overwrite: Annotated[bool, fixed("replace the study in --out")] = False
    time_limit: Annotated[float, fixed("stop cleanly after so many seconds", gt=0)] = float("inf")
    checkpoint_every: Annotated[float, fixed("seconds between checkpoints", ge=0)] = 60.0
    dry_run: Annotated[bool, fixed("show the plan and its size, and run nothing")] = False
    quiet: Annotated[bool, fixed("print nothing but errors")] = False
