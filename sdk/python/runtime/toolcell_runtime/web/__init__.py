"""HTTP clients, rerouted through `wasi:http` so that the host applies grants and secrets."""
