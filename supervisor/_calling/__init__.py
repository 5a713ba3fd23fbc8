"""Runs in a caller: launching and reaching a tree, control requests, proxies."""
