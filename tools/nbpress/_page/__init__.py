"""What a notebook's page shows, as plain values: its title, links, outputs and download."""
