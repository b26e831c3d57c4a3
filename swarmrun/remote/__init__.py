"""Access to other machines' storage, which inputs and outputs share."""
