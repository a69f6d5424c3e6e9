from .divergence.renyi import renyi_divergence as renyi_divergence
from .errors import InputError as InputError
from .errors import JobError as JobError
from .estimators.baselines import DoubleBootstrap as DoubleBootstrap
from .estimators.baselines import DynamicTrAdaBoost as DynamicTrAdaBoost
from .estimators.baselines import TrAdaBoost as TrAdaBoost
from .estimators.baselines import TrBagg as TrBagg
from .estimators.comparison import Comparison as Comparison
from .estimators.domains import TargetKFold as TargetKFold
from .estimators.gated import GatedClassifier as GatedClassifier
from .estimators.lsss import LSSSClassifier as LSSSClassifier
from .estimators.protocol import compare as compare
from .jobs.clipping.clip import clip as clip
from .jobs.clipping.gate import gate as gate
from .jobs.clipping.result import Clipping as Clipping
from .jobs.ingest import ingest as ingest
from .jobs.p_value import p_value as p_value
from .jobs.results import open_result as open_result
from .jobs.selection.recut import recut as recut
from .jobs.selection.result import Selection as Selection
from .jobs.selection.result import Selections as Selections
from .jobs.selection.select import select as select
from .jobs.submission import Job as Job
from .jobs.submission import cancel as cancel
from .jobs.submission import status as status
from .jobs.submission import submit as submit

__version__: str
