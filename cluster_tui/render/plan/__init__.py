"""Plans and bookings, as text, charts, pictures and JSON."""
