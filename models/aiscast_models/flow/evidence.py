"""The columns of `FlowInputs.evidence`: what is known of one node in one coming window."""

# Guesses at the occupancy, from the vessels present. Each includes the settled ones.
SETTLED = 0  # vessels long at rest
RESTING = 1  # all vessels at rest stay
PRESENT = 2  # every vessel stays
FORECAST = 3  # each moving vessel follows its trajectory forecast, then stays
UNDER_WAY = 4  # each moving vessel is spread over its precedents
EXPECTED = 5  # those lately come to rest are too
CERTAIN = 6  # the same, only as far as the precedents' futures are known
LIKELY = 7  # a vessel counts only where it more likely comes than not

# Guesses from the node's history.
LAST, LAST_HOUR, LAST_HOURS, USUAL, HALF_HOURLY, HOURLY = range(8, 14)
YESTERDAY, DAILY, AROUND_DAILY = range(14, 17)
WITH_INFLOW, WITH_SLOW_INFLOW = range(17, 19)  # EXPECTED, plus what it has lately missed
GUESSES = 19

# In vessels: the deviation around EXPECTED, and how far guesses have missed here.
DEVIATION, CHANGE, MISS, HOUR_MISS, DAY_MISS = range(19, 24)
AMOUNTS = 24

# Shares from 0 to 1.
UNVISITED, DAYS, BUSY_DAYS, EXPERIENCE = range(24, 28)
COLUMNS = 28
