"""What a cluster is, whatever its scheduler: records, and pure functions of them."""
