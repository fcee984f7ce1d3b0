"""OpenMP programs replay with the recorded schedules, whatever their runtime would choose."""

from . import replay

SETTINGS = {"OMP_WAIT_POLICY": "passive", "OMP_CANCELLATION": "true"}


def forced(case):
    case.env |= SETTINGS
    replay.forced(case)


def varied(case):
    """Too many threads to lead. As a control, a plain run does most things in another way."""
    case.env |= SETTINGS
    recorded = case.record()
    pairs = list(zip(replay.lines(recorded), replay.lines(case.plain()), strict=True))
    changed = [one for one, other in pairs if one != other]
    assert all(" varies " in line for line in changed), changed
    assert len(changed) > len(pairs) / 4, changed
    replay.assert_faithful(recorded, case.replay())
