from .errors import BertologyError as BertologyError
from .errors import BertologyWarning as BertologyWarning
