"""From counts to time: what a launch would do on a chip. docs/model.md explains the model."""
