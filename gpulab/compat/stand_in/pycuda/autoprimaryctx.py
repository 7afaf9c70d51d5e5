"""Importing this makes the primary context current."""

from .driver import Device

device = Device(0)
context = device.retain_primary_context()
context.push()
