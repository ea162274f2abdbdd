"""For each kind of annotation: how a file's cells become it, and what training needs of it."""
