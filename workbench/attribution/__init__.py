"""Which parts of the input, and of the model, a prediction rests on. The methods are Captum's."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
