"""OpenPBS, PBS Pro and Torque, through pbsnodes, qstat and pbs_rstat."""
