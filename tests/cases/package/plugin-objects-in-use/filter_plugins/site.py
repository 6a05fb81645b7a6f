import datetime
import decimal
import ipaddress
from urllib.parse import urlparse


class FilterModule:
    def filters(self):
        return {
            "address": ipaddress.ip_address,
            "network": ipaddress.ip_network,
            "parts": urlparse,
            "exact": decimal.Decimal,
            "day": datetime.date.fromisoformat,
            "pair": lambda value: (value, value),
            "kind": lambda value: type(value).__name__,
            "shout": lambda value: value.upper(),
        }
