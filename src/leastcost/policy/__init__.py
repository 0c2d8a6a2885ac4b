"""From risks to actions: the least risk, within capacity and a period's slots, with exploration."""
