"""spotcast's networks and their variants against forecasters from libraries, on the same days and inputs."""
