"""Which rank or node failed first. A wrong name gets a healthy node drained, so any doubt names nobody."""
