"""Records of any tool, in three shapes."""
