"""Training several systems on the same splits, and scoring them alike."""
