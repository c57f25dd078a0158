"""An Ascend C operator folder, run as it is."""
