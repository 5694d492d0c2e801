import json
from pathlib import Path


class Shop:
    def __init__(self):
        self.prices = json.loads((Path(__file__).parent / "prices.json").read_text())

    def price(self, item: str) -> float:
        """Looks up a price."""
        return self.prices[item]

    def register(self, server):
        server.tool()(self.price)
