"""What the scripts take and give. Amounts of money are in nanodollars, and times in milliseconds."""

from enum import IntEnum
from typing import Literal, NamedTuple, Self

from msgspec import Struct, field

# Lua unpacks at most 8,000 values at once, and a script blocks every other client while it runs.
MAX_BATCH = 1000
HEARTBEAT_MS = 5000
SYNTHESIS_WORKER = "@synthesis"


class Message(Struct, rename="camel"):
    pass


class Amount(Message):
    tokens: int = 0
    cost: int = 0


class Usage(Message):
    calls: int = 0
    tokens: int = 0
    cost: int = 0
    input: int = 0
    cached: int = 0
    output: int = 0
    estimated: int = 0

    def add(self, other: "Usage") -> Self:
        self.calls += other.calls
        self.tokens += other.tokens
        self.cost += other.cost
        self.input += other.input
        self.cached += other.cached
        self.output += other.output
        self.estimated += other.estimated
        return self


class Account(Usage, kw_only=True):
    worker: str
    tier: str


class Ask(NamedTuple):
    """The worst case of one call."""

    worker: str
    tier: str
    tokens: int
    cost: int
    growth: int = 0


class Verdict(IntEnum):
    GRANTED = 1
    WAIT = 0
    DENIED = -1


class Hold(Message):
    """The sum of some granted asks of one account."""

    worker: str
    tier: str
    calls: int = 0
    tokens: int = 0
    cost: int = 0
    growth: int = 0


class Release(Message):
    hold: Hold
    usage: Usage


class Settlement(NamedTuple):
    key: str
    token: str
    # A parked task leaves the board without a record: it stays unfinished until the run is resumed.
    status: Literal["completed", "failed", "requeued", "parked"]
    body: str = ""
    delay: int = 0


class Cause(Message):
    reason: str
    message: str = ""
    fatal: bool = False


class Exchange(Message):
    agent: str
    session: str
    sequence: int
    releases: list[Release] = []
    growth: int = 0
    settlements: list[Settlement] = []
    asks: list[Ask] = []
    room: int = 0
    room_by_worker: dict[str, int] = {}
    notice: Cause | None = None
    fault: Cause | None = None


class Batch(Message):
    """Tasks claimed together, under one fencing token."""

    token: str
    worker: str
    keys: list[str]
    tasks: list[bytes | None] = []
    histories: list[bytes | None] = []
    abandons: list[bytes | None] = []


class Reply(Message):
    at: int
    verdicts: list[int]
    batches: list[Batch]
    halted: bool
    surplus: bool = False
    retry_in: int | None = None


class Seat(Message):
    name: str
    completed: int = 0
    failed: int = 0
    notice: Cause | None = None


class SynthesisShare(Message):
    """What is held back from the other workers: base, plus per_byte for each byte still to be read."""

    worker: str = SYNTHESIS_WORKER
    base: Amount = field(default_factory=Amount)
    per_byte: dict[str, float] = field(default_factory=lambda: {"tokens": 0, "cost": 0})


class Rules(Message):
    max_agents: int
    max_abandons: int = 3
    cap: dict[str, int] = {}
    max_in_flight: dict[str, int] = {}
    synthesis: SynthesisShare = field(default_factory=SynthesisShare)
    deadline: int = 0
    heartbeat: int = HEARTBEAT_MS
    lease: int = 3 * HEARTBEAT_MS


class Checkpoint(Message):
    """What the output remembers of the board: enough to notice that it forgot, and to rebuild it."""

    run_id: str
    version: int = 0
    cursor: str = "0-0"
    clock: int = 0
    unread: int = 0
    spent: list[Account] = []
    allowance: Amount = field(default_factory=Amount)


class Orders(Message):
    committed: str | None = None
    allowance: Amount | None = None
    freeze: bool = False
    halt: Cause | None = None


class Shortfall(Message):
    """The last call that the budget denied."""

    unit: str
    needed: int
    left: int


class Snapshot(Message):
    version: int
    clock: int
    in_progress: int
    unread: int
    accounts: list[Account]
    spent: Amount
    reserved: Amount
    allowance: Amount
    wanted: Amount
    halt: Cause | None = None
    shortfall: Shortfall | None = None


class Event(Message, omit_defaults=True):
    type: str
    at: int
    agent: str = ""
    keys: list[str] = []
    outcomes: list[str] = []
    # Of task:abandoned alone.
    key: str = ""
    abandons: int = 0
    history: str = ""
