"""The emulator's one exception."""


class EmulatorError(RuntimeError):
    """A source did not compile, or an operator broke one of the device's rules."""
