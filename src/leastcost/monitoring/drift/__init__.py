"""Which columns differ from the reference, and whether that changes decisions."""
