"""A batch job before it is submitted: the request, its paths, and whether it could ever run."""
