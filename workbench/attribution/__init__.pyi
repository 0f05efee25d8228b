from .deletion import Faithfulness as Faithfulness
from .deletion import faithfulness as faithfulness
from .flow import Conductance as Conductance
from .flow import conductance as conductance
from .tokens import Attribution as Attribution
from .tokens import attribute as attribute
