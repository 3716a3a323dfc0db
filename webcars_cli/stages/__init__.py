"""The library API, one stage a module. Stages meet in the store."""
