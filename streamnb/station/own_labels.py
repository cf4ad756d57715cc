"""Labels of single sensors' values, as what their readings teach."""

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.block import ALERT, AS_ITS_READING, NORMAL, UNLABELLED, Block, Codes


def with_own_labels(config: StationConfig, block: Block, own: Codes) -> Block:
    """A reading teaches one class, so the values that are labelled otherwise are left out.

    A label passes to the sensors derived from its own. Unless it is `normal` it also passes to
    those explained, since a doubtful load says nothing of what they should read.
    """
    places, labels = {name: column for column, name in enumerate(config.names)}, own.copy()
    for column in np.flatnonzero((own != AS_ITS_READING).any(axis=0)).tolist():
        given, source = own[:, column], [config.names[column]]
        derived = config.derived_from(source)
        for name in config.dependents(source):
            passed = (
                given
                if name in derived
                else np.where(given == NORMAL, AS_ITS_READING, given.clip(max=UNLABELLED))
            )
            heir = labels[:, places[name]]
            np.copyto(heir, passed, where=heir == AS_ITS_READING)
    said = labels != AS_ITS_READING
    labels = np.where(said, labels, block.label[:, None])
    responses = labels[:, [places[name] for name in config.responses]]
    normal, alert = ((responses == each).any(axis=1) for each in (NORMAL, ALERT))
    alert &= ~normal | (block.label == ALERT)
    label = np.select([alert, normal], [ALERT, NORMAL], UNLABELLED).astype(np.int8)
    label = np.where(said.any(axis=1), label, block.label)
    only_loads = np.array([name not in config.responses for name in config.names]) & ~said
    untaught = (labels != label[:, None]) & ~only_loads
    return block._replace(label=label, untaught=block.untaught | untaught)
