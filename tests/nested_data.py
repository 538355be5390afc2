"""Walking nested data, for the tests that mutate it."""


def slots(data):
    """The container and the key of every value, at any depth."""
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from slots(data[key])
