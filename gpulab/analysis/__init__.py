"""What the emulator can tell about a launch: its mistakes, its counters and its trace."""
