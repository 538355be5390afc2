"""The model of KarpenterInfra."""
