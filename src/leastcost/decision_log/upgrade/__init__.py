"""Takes in what was decided before there was a log. Only here are old inputs read, or costs solved."""
