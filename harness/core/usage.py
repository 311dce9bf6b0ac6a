"""The tokens of one call, and sums of tokens."""

from decimal import Decimal

from msgspec import Struct

_CHARGE_TOLERANCE = Decimal("1e-9")  # providers send their charges as binary floats


class Usage(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Each token is in one bucket. None means not reported; 0 means reported as zero."""

    prompt: int | None = None  # includes reads and writes
    fresh: int | None = None  # the prompt less the reads and writes that were reported
    read: int | None = None
    write: int | None = None  # for the default lifetime, or with no lifetime given
    write_long: int | None = None  # for one hour at Anthropic, twelve at OpenAI
    output: int | None = None  # includes reasoning
    reasoning: int | None = None
    additive: bool = False  # a missing cache count comes on top of `prompt`, as in the Messages API
    unpriced: str | None = None  # something billed that a token rate does not cover
    charged: Decimal | None = None  # the provider's own figure, never mixed with ours
    charged_upstream: Decimal | None = None  # what a gateway says the user's own key was billed
    tier: str | None = None  # batch, flex, priority, fast, or the provider's own word; None: standard
    region: str | None = None  # where it was made to run, in the provider's word; None: anywhere
    web_searches: int = 0
    file_searches: int = 0
    summed: bool = False  # of several requests, so its size cannot select a long-prompt rate

    @property
    def written(self) -> int | None:
        if self.write is None and self.write_long is None:
            return None
        return (self.write or 0) + (self.write_long or 0)

    @property
    def charge(self) -> Decimal | None:
        """What the provider says that the call cost, on all the bills that it lands on."""
        return None if self.charged is None else self.charged + (self.charged_upstream or 0)

    def charge_differs(self, cost: Decimal | None) -> bool:
        return self.charge is not None and cost is not None and abs(self.charge - cost) > _CHARGE_TOLERANCE


NOTHING = Usage(0, 0, 0, 0, 0, 0)  # a request that is known to be unbilled


class TokenSum(Struct, gc=False):
    """Known tokens of any number of calls. Each token is in one bucket, so each bucket has one rate."""

    fresh: int = 0
    read: int = 0
    write: int = 0  # for the default lifetime
    write_long: int = 0
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.fresh + self.read + self.write + self.write_long

    @property
    def written(self) -> int:
        return self.write + self.write_long

    @property
    def buckets(self) -> tuple[int, int, int, int, int]:
        return self.fresh, self.read, self.write, self.write_long, self.output

    def add_tokens(self, other: "TokenSum", times: int = 1) -> None:
        self.fresh += other.fresh * times
        self.read += other.read * times
        self.write += other.write * times
        self.write_long += other.write_long * times
        self.output += other.output * times
