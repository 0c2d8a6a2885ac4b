"""Each class's probability under each action, where actions change the outcome."""
