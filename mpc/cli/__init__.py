"""The command line: arguments, progress and messages, a file for each command."""
