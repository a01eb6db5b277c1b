"""Words as spoken: what a voice is given in place of digits, signs and short forms."""
