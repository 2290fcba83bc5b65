"""The topology as plain frozen data. Nothing here loads a driver."""
