"""A member of the chart's group of approvers."""

from tests.cluster.driver import SYSTEM, Namespace
from tests.cluster.rights import Account

REVIEWER = f"system:serviceaccount:{SYSTEM}:reviewer"


def reviewer(cluster):
    return Account(Namespace(cluster, SYSTEM), "reviewer")


def reviewers_command(namespace, folder, *arguments):
    return reviewer(namespace.cluster).signed_in(namespace.swarmrun_command(*arguments), folder)
