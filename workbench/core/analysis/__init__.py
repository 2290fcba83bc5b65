"""Functions of a launch. They work on copies and never change the arrays."""
