"""One folder per scheduler. An adapter knows a dialect and is handed a runner."""
