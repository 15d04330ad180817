"""Starting, asking and ending processes, within a time limit."""
