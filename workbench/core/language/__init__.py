"""What an editor needs to know about kernel source: its built-in names, completion and help."""
