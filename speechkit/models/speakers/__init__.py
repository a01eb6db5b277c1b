"""Speaker encoders, which tell voices apart."""
