"""Slurm 17.11 to 26.05, through scontrol and squeue."""
