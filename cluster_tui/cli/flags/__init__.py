"""The commands' flags, their help, and the parsing of a command line."""
