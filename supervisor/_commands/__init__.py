"""The commands of `python -m supervisor`."""
