"""Discovery, queues, workers, memory and the back ends."""
