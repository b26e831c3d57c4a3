"""What the blackboard should hold after each call: its rules for tasks and the budget, in plain Python."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import astuple

from swarmrun.blackboard.messages import Verdict

WAITING = None


@dataclass
class RegistrationModel:
    session: str
    sequence: int = 0
    reserved: int = 0
    settled: Counter = field(default_factory=Counter)


@dataclass
class BoardModel:
    """It leaves the choice of tasks to the board, and only checks that each choice was allowed."""

    cap: int
    max_agents: int
    max_abandons: int
    allowance: int = 0
    spent: int = 0
    registrations: dict = field(default_factory=dict)
    # Of the tasks on the board, by key.
    holders: dict = field(default_factory=dict)
    tokens: dict = field(default_factory=dict)
    histories: dict = field(default_factory=dict)
    abandons: Counter = field(default_factory=Counter)
    # Of those that have left it: the status, and the outcome.
    records: dict = field(default_factory=dict)

    @property
    def reserved(self):
        return sum(each.reserved for each in self.registrations.values())

    def held_by(self, name):
        return [key for key, holder in self.holders.items() if holder == name]

    def has_joined(self, name, session):
        return name in self.registrations and self.registrations[name].session == session

    def join(self, name, session):
        if not self.has_joined(name, session):
            self.evict(name, died=True)
            if len(self.registrations) < self.max_agents:
                self.registrations[name] = RegistrationModel(session)
        return self.has_joined(name, session)

    def evict(self, name, died):
        if name not in self.registrations:
            return
        self.spent += self.registrations.pop(name).reserved
        for key in self.held_by(name):
            self._free(key)
            if died:
                self.abandons[key] += 1
            if self.abandons[key] == self.max_abandons:
                self._record(key, "abandoned", "")

    def exchange(self, request):
        """The verdicts on its asks."""
        registration = self.registrations[request.agent]
        registration.sequence = request.sequence
        for release in request.releases:
            registration.reserved -= release.hold.tokens
            self.spent += release.usage.tokens
        for key, token, status, body, *_ in map(astuple, request.settlements):
            if self.holders.get(key) == request.agent and self.tokens.get(key) == token:
                registration.settled[status] += 1
                self._free(key)
                if status == "requeued":
                    self.histories[key] = body.encode()
                else:
                    self._record(key, status, body)
        return [self._reserve(registration, ask.tokens) for ask in request.asks]

    def assign(self, name, key):
        assert self.holders.get(key, "no longer on the board") is WAITING, f"task {key} was not free"
        assert name in self.registrations
        self.holders[key] = name

    def _reserve(self, registration, tokens):
        if self.spent + tokens > self.cap:
            return Verdict.DENIED
        if self.spent + self.reserved + tokens > min(self.cap, self.allowance):
            return Verdict.WAIT
        registration.reserved += tokens
        return Verdict.GRANTED

    def _free(self, key):
        self.holders[key] = WAITING
        self.tokens.pop(key, None)

    def _record(self, key, status, outcome):
        del self.holders[key], self.abandons[key]
        self.records[key] = status, outcome
