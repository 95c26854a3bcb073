"""Ways of finding entities, behind one seam. `registry` has them by name."""
