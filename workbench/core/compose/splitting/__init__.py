"""`split`: one launch over several devices."""
