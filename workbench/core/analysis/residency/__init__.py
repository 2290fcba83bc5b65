"""How many work-groups a compute unit holds: each vendor's figures, and what a kernel asks of them."""
