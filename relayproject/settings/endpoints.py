"""Accounts, endpoints and their contracts."""
