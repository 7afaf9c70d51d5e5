"""Programs name this module because PyCUDA's tracebacks do."""

from .driver import *  # noqa: F403
