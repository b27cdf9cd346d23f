"""The emulator's one exception."""


class EmulatorError(RuntimeError):
    """A source could not be compiled or cached, or an operator broke one of the device's rules."""
