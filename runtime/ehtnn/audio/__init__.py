"""Getting audio in: arrays, files, pipes and microphones."""
