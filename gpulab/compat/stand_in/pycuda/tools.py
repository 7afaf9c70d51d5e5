from .driver import Context, Device


def make_default_context() -> Context:
    return Device(0).make_context()
