"""When a CronSwarmRun starts a run, what that run reuses, and which runs are deleted."""

import pytest

from swarmrun.common.times import epoch_seconds
from swarmrun.manifest.loading import parse_manifest
from swarmrun_operator.plan.schedule import plan_cron
from tests.operator.world import SPEC

DAY, CREATED = 86_400, "2027-03-20T12:00:00Z"


class Nightly:
    def __init__(self, template=None, **spec):
        metadata = {
            "name": "nightly",
            "namespace": "team",
            "uid": "u",
            "generation": 1,
            "creationTimestamp": CREATED,
        }
        spec = {"schedule": "0 2 * * *", "template": {"spec": SPEC | (template or {})}} | spec
        self.cron = {"apiVersion": "swarmrun.dev/v1alpha1", "metadata": metadata, "spec": spec}
        self.now, self.runs, self.claims = epoch_seconds(CREATED), [], set()

    def step(self, after=0, stores=True):
        self.now += after
        self.plan = plan_cron(self.cron, self.runs, self.claims, self.now)
        if started := self.plan.start:
            parse_manifest(started)
            started["metadata"]["generation"] = 1
            self.runs.append(started)
            self.claims.add(f"{started['metadata']['name']}-output")
        self.runs = [each for each in self.runs if each not in self.plan.delete]
        if stores:
            self.cron["status"] = self.plan.status.as_json()
        return started

    def night(self, phase="Succeeded", complete=1):
        run = self.step(DAY)
        end(run, phase, complete)
        self.step()
        return run

    @property
    def reason(self):
        return self.plan.status.conditions[0].reason


def end(run, phase, complete=1):
    run["status"] = {
        "phase": phase,
        "reason": phase,
        "observedGeneration": 1,
        "tasks": {"complete": complete},
    }


def reuses(run, earlier):
    claim = {"name": f"{earlier['metadata']['name']}-output"}
    return run["spec"].get("reuse") == {"uri": "output", "volumeClaimRef": claim}


def test_one_run_starts_at_its_time_even_if_the_status_was_not_stored():
    nightly = Nightly(concurrencyPolicy="Allow")
    assert not nightly.step(14 * 3600 - 1)
    assert nightly.plan.status.next_schedule_time == "2027-03-21T02:00:00.000Z"
    assert nightly.step(1, stores=False) and not nightly.step(5) and not nightly.step(5)
    assert nightly.plan.status.active == [nightly.plan.status.last_run]


def test_after_an_outage_only_the_latest_run_starts_unless_it_is_too_late():
    nightly, strict = Nightly(), Nightly(startingDeadlineSeconds=60)
    assert nightly.step(30 * DAY) and not nightly.step()
    assert nightly.plan.status.last_schedule_time == "2027-04-19T02:00:00.000Z"
    assert not strict.step(30 * DAY) and strict.reason == "Missed"


@pytest.mark.parametrize("created", ["2027-03-26T12:00:00Z", "2027-10-29T12:00:00Z"])
def test_a_change_of_the_clocks_neither_skips_nor_repeats_a_night(created):
    nightly = Nightly(schedule="30 2 * * *", timeZone="Europe/Paris", concurrencyPolicy="Allow")
    nightly.cron["metadata"]["creationTimestamp"], nightly.now = created, epoch_seconds(created)
    started = 0
    for _ in range(3 * 96):
        started += bool(nightly.step(900))
        assert epoch_seconds(nightly.plan.status.next_schedule_time) > nightly.now
    assert started == 3


def test_each_run_reuses_the_newest_that_has_answers_and_a_volume():
    nightly = Nightly()
    first, second = nightly.night(), nightly.night("Partial")
    assert "reuse" not in first["spec"] and reuses(second, first)
    assert reuses(nightly.night("Failed", complete=0), second) and reuses(nightly.night("Rejected"), second)
    nightly.claims.remove(f"{second['metadata']['name']}-output")
    assert reuses(nightly.night(), first)


def test_in_a_bucket_each_run_has_its_own_folder():
    secret = {"credentialsSecretRef": {"name": "bucket"}}
    nightly = Nightly({"output": {"uri": "s3://b/out/", **secret}})
    first, second = nightly.night(), nightly.night()
    assert first["spec"]["output"]["uri"] == f"s3://b/out/{first['metadata']['name']}"
    assert second["spec"]["reuse"] == {"uri": first["spec"]["output"]["uri"], **secret}


def test_forbid_waits_and_replace_suspends_and_both_then_reuse():
    for policy in ("Forbid", "Replace"):
        nightly = Nightly(concurrencyPolicy=policy)
        first = nightly.step(DAY)
        assert not nightly.step(DAY) and nightly.reason == "WaitingForPrevious"
        assert nightly.plan.suspend == ([first] if policy == "Replace" else [])
        end(first, "Suspended" if policy == "Replace" else "Succeeded")
        assert reuses(nightly.step(), first)


def test_history_is_cut_but_spares_what_is_reused_or_awaits_approval_or_is_someone_elses():
    nightly = Nightly(
        {"approval": {"required": True}}, successfulRunsHistoryLimit=0, failedRunsHistoryLimit=1
    )
    unreviewed, foreign = nightly.night("AwaitingApproval"), nightly.step(DAY)
    del foreign["metadata"]["ownerReferences"]
    end(foreign, "Succeeded")
    _, latest = nightly.night(), nightly.night()
    _, failed = nightly.night("Failed", 0), nightly.night("Failed", 0)
    working = nightly.step(DAY)
    assert nightly.runs == [unreviewed, foreign, latest, failed, working] and reuses(working, latest)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"schedule": "61 * * * *"}, "bad minute"),
        ({"schedule": "* * * * * *"}, "five fields"),
        ({"schedule": "0 0 30 2 *"}, "spec.schedule"),
        ({"timeZone": "Mars/Olympus"}, "spec.timeZone"),
        ({"timeZone": "../etc"}, "spec.timeZone"),
    ],
)
def test_a_wrong_schedule_stalls_and_says_why(spec, words):
    nightly = Nightly(**spec)
    assert not nightly.step(DAY) and nightly.reason == "InvalidSchedule"
    assert words in nightly.plan.status.conditions[1].message


def test_a_question_mark_means_any_as_in_a_cronjob():
    assert Nightly(schedule="0 2 ? * ?").step(DAY)


def test_a_suspended_schedule_starts_nothing():
    nightly = Nightly(schedule="@hourly", suspend=True)
    assert not nightly.step(DAY) and nightly.reason == "Suspended"
