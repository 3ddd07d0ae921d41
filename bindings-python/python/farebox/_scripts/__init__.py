"""The SQL and Lua that the stores run, generated from store-scripts/."""
