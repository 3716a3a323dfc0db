"""The drawn collection that `webcars demo` crawls."""
