"""How other processes reach a pool: its folder, its socket, and the environment that leads there."""
