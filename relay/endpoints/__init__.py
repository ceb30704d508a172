"""Webhooks for any app: accounts, endpoints, contracts, publishing and the API."""
