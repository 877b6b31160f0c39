"""Records on the nodes of a Ray cluster, which share no disk with the Ray driver.

Each node gets a run folder of its own, and a Collector actor that serves it. A Relay in the Ray
driver copies what the collectors deliver into the run's real folder.
"""
