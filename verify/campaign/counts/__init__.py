"""What a campaign counts."""
