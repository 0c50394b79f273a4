//! Text files as editors save them.
