"""Controllers: what they all share, the built-in PID and MPC, and closed loops in simulation."""
