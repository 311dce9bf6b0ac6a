"""What came back for one request, whoever sent it."""

from typing import Literal, NamedTuple

# `unsent`: no connection. `network`: nor will there be one, until a proxy or a certificate is set right.
Fault = Literal["timeout", "dropped", "unsent", "network"]


class Exchange(NamedTuple):
    status: int | None = None
    body: str = ""  # or, with a fault, what happened. A stream's is put together as one reply
    retry_after: float | None = None
    fault: Fault | None = None  # there was no reply
    broke: str | None = None  # why a reply that had begun did not reach its end
    wrote: bool = False  # its stream held some of the model's output
