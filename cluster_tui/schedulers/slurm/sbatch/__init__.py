"""What sbatch makes of a script, its command line and the environment, from 20.11 to 26.05."""
