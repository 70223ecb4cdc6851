"""The explorer in a notebook."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from segment.explorer.core import Explorer
from segment.explorer.items import InMemory
from segment.explorer.views import Message
from segment.explorer.wire import split
from segment.io.files import FilePath
from segment.learned import Model
from segment.state import ResultState

PAGE = Path(__file__).with_name("page")


class Widget(anywidget.AnyWidget):
    """The explorer of one result. Its `result` is the edited one, as `publish` wraps it."""

    _esm = (PAGE / "widget.js").read_text("utf-8")
    _files = traitlets.Dict().tag(sync=True)

    def __init__(
        self, result: ResultState, folder: FilePath | None, publish: Callable[[ResultState], Any]
    ) -> None:
        files = [*PAGE.glob("*.js"), *PAGE.glob("*.css")]
        super().__init__(_files={path.name: path.read_text("utf-8") for path in files})
        self._publish = publish
        where = None if folder is None else Path(os.path.abspath(folder))
        self._explorer = Explorer([InMemory(result, where)], where)
        self._explorer.listeners.append(self._tell)
        self.on_msg(self._answer)

    @property
    def result(self) -> Any:
        return self._publish(self._explorer.entries[0].open().result)

    @property
    def model(self) -> Any:
        """The model that was last learned here, or None."""
        model = self._explorer.learner.model
        return model and Model(model)

    def _tell(self, message: Message) -> None:
        self.send(*split(message))

    def _answer(self, _: Any, request: Message, buffers: Any) -> None:
        self._tell(self._explorer.answer(request))
