"""Whatever can learn terms of the raw score, behind the interface in `base.py`."""
