from .clipping.clip import clip as clip
from .clipping.gate import gate as gate
from .clipping.result import Clipping as Clipping
from .comparison.compare import compare as compare
from .comparison.result import Comparison as Comparison
from .divergence.renyi import renyi_divergence as renyi_divergence
from .errors import InputError as InputError
from .errors import JobError as JobError
from .estimators.baselines import DoubleBootstrap as DoubleBootstrap
from .estimators.baselines import DynamicTrAdaBoost as DynamicTrAdaBoost
from .estimators.baselines import TrAdaBoost as TrAdaBoost
from .estimators.baselines import TrBagg as TrBagg
from .estimators.domains import TargetKFold as TargetKFold
from .estimators.gated import GatedClassifier as GatedClassifier
from .estimators.lsss import LSSSClassifier as LSSSClassifier
from .ingestion.ingest import ingest as ingest
from .results import open_result as open_result
from .selection.p_value import p_value as p_value
from .selection.recut import recut as recut
from .selection.result import Selection as Selection
from .selection.result import Selections as Selections
from .selection.select import select as select
from .submission import Job as Job
from .submission import cancel as cancel
from .submission import status as status
from .submission import submit as submit

__version__: str
