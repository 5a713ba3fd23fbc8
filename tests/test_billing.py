"""The example billing service, through a year."""

from datetime import UTC, datetime

from examples.billing import Customer, Provider, billing, months_after

DAY = 86400
NAMES = ["ann", "bo", "cy", "di", "Åsa"]


def test_a_year_under_kills_charges_each_customer_twelve_times(supervised, faults, tmp_path):
    provider = Provider(str(tmp_path / "provider.db"))
    tree = supervised(billing(provider), preload=["examples.billing"])
    customers = [tree.proxy(f"customers/{name}", Customer) for name in NAMES]
    for customer in customers:
        customer.subscribe(900)
    with faults.storm(*customers):
        for month in range(12):
            faults.skip_time(tree, 30 * DAY)
            if month % 4 == 0:
                faults.kill(tree)
            faults.settle(tree)
    faults.skip_time(tree, DAY)
    faults.settle(tree)
    assert provider.charges() == dict.fromkeys(NAMES, 12)
    assert dict(tree.scan("customers", "owes")) == dict.fromkeys(NAMES, 0)
    assert len(tree.proxy("office").reports()) in (1, 2)  # As the year's last five days fall.
    assert tree.dead_letters() == []
    faults.assert_replays(customers[0])

    tree.erase("customers/cy")
    faults.skip_time(tree, 10 * DAY)
    faults.settle(tree)
    assert provider.charges() == dict.fromkeys(NAMES, 13) | {"cy": 12}


def test_a_renewal_keeps_its_day_where_the_month_has_it():
    start = datetime(2027, 12, 31, tzinfo=UTC)
    days = [str(months_after(start, months).date()) for months in (1, 2, 3)]
    assert days == ["2028-01-31", "2028-02-29", "2028-03-31"]
