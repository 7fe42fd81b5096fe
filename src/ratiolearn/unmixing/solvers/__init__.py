"""Functions from prepared data and a frozen specification to an unmixing."""
