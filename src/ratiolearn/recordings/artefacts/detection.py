"""Running every detector on the components of some recordings."""

from collections import defaultdict
from collections.abc import Sequence

from numpy.typing import NDArray

from ratiolearn.recordings.artefacts.eyes import find_eyes
from ratiolearn.recordings.artefacts.heart import find_heartbeat
from ratiolearn.recordings.artefacts.mains import find_line_noise
from ratiolearn.recordings.artefacts.mne_detectors import marked_by_mne
from ratiolearn.recordings.artefacts.muscle import find_muscle
from ratiolearn.recordings.artefacts.scene import set_scene
from ratiolearn.recordings.artefacts.suggestion import Suggestion
from ratiolearn.recordings.files.recording import Recording

# The rules for the eyes are loose enough to hold within a factor of two or so of the true rate.
USUAL_RATE = 200.0
LOWEST_RATE = 25.0


def suggest(
    recordings: Sequence[Recording],
    channels: Sequence[str],
    components: Sequence[NDArray],
    sample_rate: float | None,
) -> list[Suggestion]:
    """The components that look like artefacts, by kind and with the clearest first.

    ``channels`` names the columns that were unmixed, and ``components`` has an (n_samples,
    n_components) array for each recording, with NaN in its gaps. It may come from a filtered copy.
    Without a sample rate only the eyes are looked for. A component may be of more than one kind.
    """
    rate = sample_rate or USUAL_RATE
    if rate < LOWEST_RATE or not (scene := set_scene(recordings, channels, components, rate)):
        return []
    if not sample_rate:
        return list(find_eyes(scene, set()))
    is_from_mne = recordings[0].source is not None
    marked = marked_by_mne(scene) if is_from_mne else defaultdict(set)
    return [
        *find_eyes(scene, marked["eog"]),
        *find_heartbeat(scene, marked["ecg"]),
        *find_line_noise(scene),
        *find_muscle(scene, marked["muscle"]),
    ]
