"""The files in a tree's directory."""
