"""Running a list of experiments, and tabulating them beside published figures."""
