"""The `prostattention` command."""
