"""What decided batches saved once their labels came, and how they differ from the training reference."""
