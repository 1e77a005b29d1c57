"""Alerts in words: their messages, their explanations and the advice that goes with them."""
