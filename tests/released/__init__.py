"""What a released duibi made, and how. Nothing here may be made again to let a test pass."""
