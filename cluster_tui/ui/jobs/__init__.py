"""The views of jobs: the queue, My jobs, a job's page and its log."""
