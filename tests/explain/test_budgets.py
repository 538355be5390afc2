"""A week of disruption budgets."""

from datetime import date

import pytest

from karpenter_constructs import explain
from tests.explain.builders import node_class, pool

OFFICE = {"nodes": "0", "schedule": "0 9 * * mon-fri", "duration": "8h"}
SUMMER, WINTER = date(2026, 7, 1), date(2026, 1, 7)


def charted(*budgets, week=SUMMER, **options):
    manifest = pool(disruption={"consolidateAfter": "0s", "budgets": list(budgets)})
    return explain([manifest, node_class()], week=week, **options).pools[0]


def blocked(day):
    return [hour for hour, nodes in enumerate(day) if nodes == "0"]


def test_without_budgets_a_tenth_may_go():
    [chart] = explain(pool()).pools[0].budgets
    assert chart.hours == (("10%",) * 24,) * 7


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([], "all"),
        (["100%"], "all"),
        (["5", "3", "100%"], "3"),
        (["20%", "5", "30%"], "min(5, 20%)"),
        (["0%", "5"], "0"),
    ],
)
def test_the_strictest_budget_holds(nodes, expected):
    assert charted(*({"nodes": each} for each in nodes)).budget("Empty").hours[0][0] == expected


def test_a_window_holds_for_its_reasons_only():
    answer = charted({"nodes": "5"}, OFFICE | {"reasons": ["Drifted"]})
    assert [chart.reasons for chart in answer.budgets] == [("Empty", "Underutilized"), ("Drifted",)]
    assert list(map(blocked, answer.budget("Drifted").hours)) == [[*range(9, 17)]] * 5 + [[]] * 2
    assert answer.budget("Empty").hours[0][9] == answer.budget("Drifted").hours[0][8] == "5"


@pytest.mark.parametrize(
    ("zone", "week", "hours", "whole_hours"),
    [
        ("Europe/Berlin", WINTER, range(10, 18), True),
        ("Europe/Berlin", SUMMER, range(11, 19), True),
        ("Asia/Kolkata", SUMMER, range(14, 23), False),
    ],
)
def test_a_time_zone_moves_the_chart(zone, week, hours, whole_hours):
    chart = charted(OFFICE, time_zone=zone, week=week).budget("Empty")
    assert blocked(chart.hours[0]) == list(hours)
    assert (chart.whole_hours, chart.every_week) == (whole_hours, False)


def test_the_hour_that_summer_time_skips_is_empty():
    chart = charted(time_zone="Europe/Berlin", week=date(2026, 3, 29)).budget("Empty")
    assert chart.hours[6][1:4] == ("all", None, "all")


def test_the_hour_that_comes_twice_shows_its_stricter_pass():
    second_pass = {"nodes": "0", "schedule": "0 1 * * sun", "duration": "1h"}
    chart = charted(second_pass, time_zone="Europe/Berlin", week=date(2026, 10, 25)).budget("Empty")
    assert (blocked(chart.hours[6]), chart.whole_hours) == ([2], False)


def test_a_window_from_last_week_reaches_into_this_one():
    chart = charted({"nodes": "0", "schedule": "0 22 * * sun", "duration": "4h"}).budget("Empty")
    assert (blocked(chart.hours[0]), blocked(chart.hours[6])) == ([0, 1], [22, 23])
    assert chart.every_week


def test_a_monthly_window_shows_in_its_week():
    monthly = {"nodes": "0", "schedule": "@monthly", "duration": "2h"}
    assert blocked(charted(monthly).budget("Empty").hours[2]) == [0, 1]
    assert blocked(charted(monthly, week=WINTER).budget("Empty").hours[2]) == []
    assert not charted(monthly).budget("Empty").every_week


def test_a_schedule_that_does_not_parse_blocks_every_reason():
    answer = charted(
        {"nodes": "9", "schedule": "0 0 * * 7", "duration": "1h", "reasons": ["Empty"]}
    )
    assert answer.budget("Drifted").hours == (("0",) * 24,) * 7
    assert 'budgets[0] blocks all disruption, since Karpenter knows no weekday "7".' in answer.notes
