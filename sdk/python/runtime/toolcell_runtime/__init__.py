"""Runs Python MCP servers inside a toolcell sandbox."""
