"""What the dashboard keeps current for each cluster."""
