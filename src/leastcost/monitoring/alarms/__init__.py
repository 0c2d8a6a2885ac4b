"""Which findings are breaches, in single batches and in pools of them."""
