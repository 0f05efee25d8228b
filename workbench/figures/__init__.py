"""A figure is described once, then drawn by Plotly for the screen and by matplotlib for paper.

The names in ``__init__.pyi`` load on first use, since every result imports the descriptions.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
