"""The Plan view, with its form and its bookings."""
