"""How pages name, count and link things: the menu, states, links and template tags."""
