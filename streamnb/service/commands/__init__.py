"""What operators ask of a station. A command is one class, listed here under its name."""

from streamnb.service.commands.alarms import Acknowledge, Shelve, Unshelve
from streamnb.service.commands.approve import Approve
from streamnb.service.commands.base import Command
from streamnb.service.commands.correct import Correct
from streamnb.service.commands.label import Label
from streamnb.service.commands.readings import Import
from streamnb.service.commands.reset import Reset
from streamnb.service.commands.undo import Undo

COMMANDS: dict[str, type[Command]] = {
    "label": Label,
    "approve": Approve,
    "ack": Acknowledge,
    "shelve": Shelve,
    "unshelve": Unshelve,
    "reset": Reset,
    "correct": Correct,
    "import": Import,
    "undo": Undo,
}
