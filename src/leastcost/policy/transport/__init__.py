"""The transport problem behind `capacity`, solved by a price for each limited action."""
