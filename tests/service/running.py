"""What the tests of a running service share."""

from streamnb.config import load_config
from streamnb.service.ledger import Ledger
from streamnb.service.packing import pack
from streamnb.service.store import Store
from tests.servers import Client

IN, OUT = "streamnb/dam/readings", "streamnb/dam/verdicts"
ALARM, STATUS = "streamnb/dam/alarm", "streamnb/status"


def stored_model(service):
    config = load_config(service.file)
    with Store(config.state_dir, write=False) as store:
        return pack(Ledger(store, "dam", config.store).station.detector.state())


def client_of(broker):
    topics = ("verdicts", "alarm", "rejected", "answers")
    return Client(broker.port, STATUS, *(f"streamnb/+/{topic}" for topic in topics))
