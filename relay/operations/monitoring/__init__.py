"""The state of the installation, for the overview, `relay_status`, the probes, the metrics and the alerts."""
