from .core import Workbench as Workbench
from .results import Result as Result
from .results import load_result as load_result
from .trace import Trace as Trace
