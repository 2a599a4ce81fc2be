"""From sources to notebooks with outputs: read, plan, execute or recall, assemble."""
