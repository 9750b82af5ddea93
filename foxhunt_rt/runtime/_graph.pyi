from typing import final

from foxhunt_rt.runtime._stream import Stream

@final
class Graph:
    def launch(self, stream: Stream) -> None: ...
