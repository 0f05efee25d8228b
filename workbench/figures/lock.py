"""matplotlib's settings, fonts and parser of maths are global, so one thread uses them at a time."""

import threading

LOCK = threading.RLock()
