"""Problems with a known truth, the reference records, and what an expert would write in NumPy."""
