"""The facts and the sentence of each kind of alert. No other code words an alert."""
