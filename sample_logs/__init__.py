"""Sample logs, shipped for `spiketail --demo`."""
