"""Rich displays. The module named after a result's class has its `card(result)`."""
