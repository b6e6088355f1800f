"""What fills the screen: plain Python objects, one shown at a time by the same widget."""
