from ms_ops import samples
from ms_ops.specs import SPECS


def drawn(name, sample=None, dtype="float32"):
    """The arguments of the sample of this name, or else of the first."""
    found = [each for each in SPECS[name].samples if sample in (None, each.name)]
    return samples.draw(found[0], dtype)
