"""The requests and replies of the Lua scripts. Money is in nanodollars, and times are in milliseconds.

Field names are stored in Redis and in outputs, so they cannot be changed.
"""

from enum import IntEnum
from typing import Literal, NamedTuple, Self

from msgspec import Struct, field

# Lua unpacks at most 8,000 values at once, and a script blocks every other client while it runs.
MAX_BATCH = 1000
HEARTBEAT_MS = 5000
MAX_OBSERVATIONS = 1024
# The swarm's own workers, whose names no manifest can use.
SYNTHESIS_WORKER, REFEREE_WORKER, QUEEN_WORKER = "@synthesis", "@referee", "@queen"


class Message(Struct, rename="camel"):
    """The base of what crosses to Lua as a MessagePack map, with camelCase keys."""


class Amount(Message):
    """A quantity of budget in both of its units."""

    tokens: int = 0
    cost: int = 0


class Usage(Message, gc=False):
    """What some model calls were charged."""

    calls: int = 0
    tokens: int = 0
    cost: int = 0
    input: int = 0
    cached: int = 0
    output: int = 0
    estimated: int = 0
    estimated_cost: int = 0
    reasoning: int = 0
    cache_saving: int = 0
    """How much more the calls would have cost without the prompt cache."""
    batch_saving: int = 0
    """How much more they would have cost as live calls."""

    def add(self, other: "Usage") -> Self:
        self.calls += other.calls
        self.tokens += other.tokens
        self.cost += other.cost
        self.input += other.input
        self.cached += other.cached
        self.output += other.output
        self.estimated += other.estimated
        self.estimated_cost += other.estimated_cost
        self.reasoning += other.reasoning
        self.cache_saving += other.cache_saving
        self.batch_saving += other.batch_saving
        return self


class Account(Usage, kw_only=True):
    """The usage of one worker on one model tier."""

    worker: str
    tier: str


class Reservation(Struct, array_like=True, frozen=True, gc=False):
    """A request to reserve budget for the worst case of one call."""

    worker: str
    tier: str
    tokens: int
    cost: int
    growth: int = 0
    """The bytes that the answer may add to what the synthesis has to read."""
    doubt: int = 0
    """The factor by which the call might exceed this, until its model has shown what it bills."""


class Verdict(IntEnum):
    """The blackboard's answer to a reservation."""

    GRANTED = 1
    WAIT = 0
    DENIED = -1
    DIVERTED = 2
    OUTDATED = 3
    """The agent's own verdict on a reservation that waited while the bounds on calls changed."""


class Hold(Message):
    """The sum of some granted reservations of one account."""

    worker: str
    tier: str
    calls: int = 0
    tokens: int = 0
    cost: int = 0
    growth: int = 0


class Release(Message):
    """Gives back the reservations of finished calls, and charges what they used."""

    hold: Hold
    usage: Usage


class Mark(NamedTuple):
    """The change that one result makes to its area's marker."""

    area: str
    heat: float
    explored: bool


class Marker(NamedTuple):
    """An area's state just after a result has changed it."""

    area: str
    hot_zone: float
    explored: bool
    depth: int
    added: float


class Settlement(Struct, array_like=True, frozen=True, gc=False):
    """The outcome of one attempt at a task, with the fencing token of its claim."""

    key: str
    token: str
    # A parked task leaves the board without a record: it stays unfinished until the run is resumed.
    # Its body, if it has one, is the votes that it has had.
    status: Literal["completed", "failed", "requeued", "parked"]
    body: str = ""
    delay: int = 0
    mark: Mark | None = None


class Cause(Message):
    """Why a run is halted or slowed down."""

    reason: str
    message: str = ""
    fatal: bool = False


class ServerReport(Message):
    """What an agent has seen of one tier's server since its last exchange."""

    tier: str
    answered: int = 0
    # Of the answered calls: their worst case and their true size in tokens, the least latency, and the
    # most time that their tasks had left.
    reserved: int = 0
    used: int = 0
    fastest: int = 0
    timeout: int = 0
    refused: int = 0
    # How long ago the last refused call was granted.
    refused_age: int = 0
    retry_after: int = 0
    # How long ago the last call was sent that the server failed for having too many at once.
    overloaded_age: int | None = None
    # Calls or tokens a second.
    advertised: dict[str, float] = {}


class Exchange(Message):
    """An agent's request to exchange.lua: what it has finished, and what it wants next."""

    agent: str
    session: str
    sequence: int
    releases: list[Release] = []
    # By task key, the call log's lines for the replies that those releases pay for.
    calls: dict[str, str] = {}
    # The lines that a record makes needless. They serve only if an update comes before it is committed.
    spare_calls: str = ""
    # For each attempt that has ended to wait for a batch, its Deferral as JSON.
    deferrals: list[str] = []
    reports: list[ServerReport] = []
    observations: dict[str, int] = {}
    # Counters for the metrics.
    tallies: dict[str, int] = {}
    growth: int = 0
    settlements: list[Settlement] = []
    # The calls that the agent wants to make.
    asks: list[Reservation] = []
    # How many more tasks the agent can run.
    room: int = 0
    room_by_worker: dict[str, int] = {}
    # By worker, what to reserve for each task that is claimed.
    advances: dict[str, Reservation] = {}
    # A notice says why the agent's calls are held up, and a fault halts the whole run.
    notice: Cause | None = None
    fault: Cause | None = None


class Batch(Message):
    """Tasks claimed together, under one fencing token."""

    token: str
    worker: str
    keys: list[str]
    # How many of the tasks have their first call reserved already.
    advances: int = 0
    tasks: list[bytes | None] = []
    histories: list[bytes | None] = []
    abandons: list[bytes | None] = []


class Reply(Message):
    """The answer to an Exchange, with a verdict for each reservation and the tasks that were claimed."""

    at: int
    verdicts: list[int]
    batches: list[Batch]
    halted: bool
    """Whether running tasks must stop. A run that halts because it met its goal lets them finish."""
    clock: int
    spared_worker: str = ""
    """The worker whose tasks continue despite the halt."""
    surplus: bool = False
    dismissed: bool = False
    has_notice: bool = False
    retry_in: int | None = None
    backlogged: list[str] = []
    observations: dict[str, int] = {}


class Registration(Message):
    """The blackboard's record of a registered agent."""

    name: str
    session: str = ""
    joined_at: int = 0
    pool: str = ""
    dismissed: bool = False
    completed: int = 0
    failed: int = 0
    notice: Cause | None = None


class SynthesisShare(Message):
    """What is held back from the other workers: base for the last step, and per_byte for each unread byte."""

    worker: str = SYNTHESIS_WORKER
    base: Amount = field(default_factory=Amount)
    per_byte: dict[str, float] = field(default_factory=lambda: {"tokens": 0, "cost": 0})


class StigmergyRules(Message):
    """The settings of spec.stigmergy, as the scripts read them."""

    half_life: int = 600_000
    exploration: float = 1
    barren_after: int = 2**31


class SwarmCap(Message):
    """What a child swarm's workers may spend together."""

    workers: dict[str, bool]
    cap: dict[str, int]


class TierRules(Message):
    """The limits that the manifest states, by the minute, and whether the tier has an alternative."""

    calls: int | None = None
    tokens: int | None = None
    divertible: bool = False
    # Whether other runs share those limits, so that calls wait until this run has been given its share.
    shared: bool = False


class MultiCall(Message):
    """The most calls that one of a worker's tasks makes, and what each may take until one has been made."""

    guess: Amount
    most: int | None = None
    """If it is not known, the blackboard learns the usual number from the tasks that end."""


class Rules(Message):
    """The run's settings that the scripts enforce. The monitor sets them when it opens the board."""

    max_agents: int
    max_abandons: int = 3
    cap: dict[str, int] = {}
    # In a run with batches, tasks whose replies are paid for may come after any number of denied calls.
    halts_when_spent: bool = True
    loss_share: float | None = None
    multi_call: dict[str, MultiCall] = {}
    max_in_flight: dict[str, int] = {}
    tiers: dict[str, TierRules] = {}
    synthesis: SynthesisShare = field(default_factory=SynthesisShare)
    swarm_caps: list[SwarmCap] = []
    stigmergy: StigmergyRules = field(default_factory=StigmergyRules)
    topology: str = "mesh"
    # Whether an agent holds the queen's role.
    crowned: bool = False
    queen_worker: str = QUEEN_WORKER
    referee_worker: str = REFEREE_WORKER
    groups: int = 1
    deadline: int = 0
    # Under a SwarmQuota, a change of this starts a new meter.
    meter: str | None = None
    heartbeat: int = HEARTBEAT_MS
    lease: int = 3 * HEARTBEAT_MS


class OpenBatch(Message):
    """A batch from when the monitor means to create it until it has been removed from the provider."""

    name: str
    """Is part of each custom id and of the file's name, so that the batch can be recognized."""
    model: str
    provider: str
    run_id: str
    since: float
    calls: int
    prompt_tokens: int = 0
    held: list[Hold] = []
    uploads: int = 0
    """How many times the monitor has begun to send it."""
    files: list[str] = []
    is_requested: bool = False
    """Whether a request to create it may have reached the provider."""
    id: str = ""
    is_collected: bool = False

    def hold_of(self, worker: str) -> Hold:
        if not (hold := next((each for each in self.held if each.worker == worker), None)):
            self.held.append(hold := Hold(worker, self.model))
        return hold


class BatchLedger(Message):
    """What batches have reserved and spent. The board counts only live calls."""

    open: list[OpenBatch] = []
    spent: list[Account] = []
    live: dict[str, int] = {}
    """By reason, the tasks whose calls were made live after all."""
    lost_calls: int = 0
    not_removed: int = 0

    @property
    def held(self) -> list[Hold]:
        return [hold for batch in self.open for hold in batch.held]

    @property
    def taken(self) -> list[Account | Hold]:
        return [*self.spent, *self.held]

    def charge(self, worker: str, tier: str, usage: Usage) -> None:
        if not (
            account := next((each for each in self.spent if (each.worker, each.tier) == (worker, tier)), None)
        ):
            self.spent.append(account := Account(worker=worker, tier=tier))
        account.add(usage)

    def added_to(self, live: list[Account]) -> list[Account]:
        total = BatchLedger()
        for each in (*live, *self.spent):
            total.charge(each.worker, each.tier, each)
        return total.spent


class Checkpoint(Message):
    """What the output remembers of the board: enough to notice that it forgot, and to rebuild it."""

    run_id: str
    version: int = 0
    cursor: str = "0-0"
    clock: int = 0
    unread: int = 0
    spent: list[Account] = []
    allowance: Amount = field(default_factory=Amount)
    first_run_id: str = ""
    """After an edit, which changes `run_id`, the one that the output began with."""
    batches: BatchLedger | None = None


class RunIds(Message):
    """Says which run a board has."""

    run_id: str
    first_run_id: str = ""

    @property
    def lineage(self) -> str:
        """The same in all of an output's revisions, until one is fresh."""
        return self.first_run_id or self.run_id


class Orders(Message):
    """The changes that the monitor asks for in one poll. The header of poll.lua explains each."""

    committed: str | None = None
    allowance: Amount | None = None
    freeze: bool = False
    rules: Rules | None = None
    halt: Cause | None = None
    switch: "BoardEvent | None" = None
    close: bool = False
    requested: dict[str, int] | None = None
    exhausted: list[str] = []
    growth: int = 0


class Shortfall(Message):
    """The last call that the budget denied."""

    unit: str
    needed: int
    left: int
    # Whether it was a child swarm's share that ran out.
    share: bool = False
    # How many calls it was for. Only a batch asks for more than one.
    calls: int = 1


class Snapshot(Message):
    """The state of the board, as the monitor sees it at each poll."""

    version: int
    clock: int
    in_progress: int
    unread: int
    accounts: list[Account]
    spent: Amount
    reserved: Amount
    allowance: Amount
    wanted: Amount
    # The keys are model tiers.
    calls_in_flight: dict[str, int] = {}
    # Whether calls are waiting for others to settle.
    budget_is_full: bool = False
    halt: Cause | None = None
    shortfall: Shortfall | None = None
    queen: str | None = None
    closed: bool = False
    requested: dict[str, int] = {}


class BoardEvent(Message, omit_defaults=True):
    """One change on the board. The monitor copies each to the output's journal."""

    type: str
    at: int = 0
    agent: str = ""
    keys: list[str] = []
    outcomes: list[str] = []
    markers: dict[str, Marker] = {}
    # Whether no process had reached the board for a while before this, so that the time is no running time.
    after_pause: bool = False
    # The queen's name, if she assigned the work.
    by: str = ""
    group: str = ""
    areas: list[str] = []
    topology: str = ""
    reason: str = ""
    # Consensus events have details for each task key, or an agent's public key for each replica.
    details: list[dict[str, int | str]] = []
    public_keys: list[str] = []
    # Only task:abandoned has these three.
    key: str = ""
    abandons: int = 0
    history: str = ""
