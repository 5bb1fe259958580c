"""Quantity spaces, and the magnitudes and values that live in them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from sysid_workbench.qualitative.errors import QualitativeError

MAX_LANDMARKS = 16

Direction = Literal["dec", "std", "inc"]
DIRECTIONS: dict[int, Direction] = {-1: "dec", 0: "std", 1: "inc"}
ARROWS: dict[Direction | None, str] = {"dec": "↓", "std": "∘", "inc": "↑", None: "?"}

_LANDMARK = re.compile(r"""(?!.*\.\.)(?!(dec|std|inc)$)[^\s,()#"'?=;]+(?<!\.)""")


def sign(number: float) -> int:
    """-1, 0 or 1."""
    return (number > 0) - (number < 0)


def landmark_name(name: object) -> str:
    """``name`` as a string, checked to be usable as a landmark."""
    text = str(name)
    if not _LANDMARK.fullmatch(text):
        raise QualitativeError(
            f'"{text}" cannot name a landmark. Use one word other than dec, std and inc, without '
            'quotes, brackets, commas, "..", "#", "?", ";" or "=".'
        )
    return text


def numeric(landmark: str) -> float | None:
    """Returns the number that a `landmark` such as ``0``, ``2.5`` or ``inf`` spells, else None."""
    try:
        number = float(landmark)
    except ValueError:
        return None
    return number if math.isfinite(number) or landmark in ("inf", "-inf") else None


@dataclass(frozen=True)
class Magnitude:
    """The open interval between the landmarks `low` and `high`, or a landmark if they are equal."""

    low: str
    high: str

    @property
    def is_landmark(self) -> bool:
        return self.low == self.high

    @property
    def is_infinite(self) -> bool:
        return self.low == "inf" or self.high == "-inf"

    @property
    def label(self) -> str:
        """The magnitude in words, such as "at FULL" or "above FULL"."""
        if self.is_landmark:
            return "zero" if self.low == "0" else f"at {self.low}"
        if self.high == "inf":
            return "positive" if self.low == "0" else f"above {self.low}"
        if self.low == "-inf":
            return "negative" if self.high == "0" else f"below {self.high}"
        return f"between {self.low} and {self.high}"

    def __str__(self) -> str:
        return self.low if self.is_landmark else f"{self.low}..{self.high}"


@dataclass(frozen=True)
class Value:
    """A `magnitude` and a `direction`, which is None where it is hidden.

    ``declared`` is the magnitude in the declared space, where no landmark has been discovered.
    """

    magnitude: Magnitude
    direction: Direction | None
    declared: Magnitude = field(compare=False)

    def __str__(self) -> str:
        return " ".join(filter(None, (str(self.magnitude), self.direction)))

    def __repr__(self) -> str:
        return f"<Value {self}>"


class Level(NamedTuple):
    """A value as the simulator computes with it: a `Space` rank, and two signs."""

    rank: int
    direction: int
    infinite: int


@dataclass(frozen=True)
class Space:
    """Ordered `landmarks`, of which those in `discovered` were found by simulation.

    A magnitude is addressed by its *rank*, counted from the landmark 0. Landmarks have even ranks
    and intervals odd ones, so that comparing ranks compares magnitudes.
    """

    landmarks: tuple[str, ...]
    discovered: frozenset[str] = frozenset()

    @classmethod
    def declare(cls, landmarks: str | Iterable[object], owner: str) -> "Space":
        """Returns the checked space of these `landmarks`, for the variable named `owner`."""
        words = landmarks.split() if isinstance(landmarks, str) else landmarks
        names = tuple(map(landmark_name, words))
        numbers = [number for name in names if (number := numeric(name)) is not None]
        faults = {
            f"has more than {MAX_LANDMARKS} landmarks": len(names) > MAX_LANDMARKS,
            "lacks the landmark 0": "0" not in names,
            'needs a second landmark, as in "0 inf"': len(names) < 2,
            "repeats a landmark": len(set(names)) < len(names),
            "is not in rising order": "inf" in names[:-1]
            or "-inf" in names[1:]
            or any(low >= high for low, high in pairwise(numbers)),
        }
        for fault, found in faults.items():
            if found:
                raise QualitativeError(f'The space "{" ".join(names)}" of "{owner}" {fault}.')
        return cls(names)

    @cached_property
    def ranks(self) -> range:
        """The rank of every magnitude, in rising order."""
        lowest = -2 * self.landmarks.index("0")
        return range(lowest, lowest + 2 * len(self.landmarks) - 1)

    @property
    def magnitudes(self) -> tuple[Magnitude, ...]:
        """The finite magnitudes, in rising order."""
        return tuple(self.magnitude(rank) for rank in self.ranks if not self.infinite(rank))

    def rank(self, landmark: str, owner: str) -> int:
        """Returns the rank of a `landmark`, or an error that names it and the space's `owner`."""
        if landmark not in self.landmarks:
            raise QualitativeError(f'"{owner}" has no landmark "{landmark}". Its space is: {self}.')
        return self.ranks[2 * self.landmarks.index(landmark)]

    def ranks_at(self, value: str, owner: str) -> range:
        """Returns the ranks at which the `owner` may have a `value`: a landmark, or a number."""
        if value in self.landmarks or (number := numeric(value)) is None:
            return range(rank := self.rank(value, owner), rank + 1)
        low, high = self.ranks.start, self.ranks.stop
        for name, rank in zip(self.landmarks, self.ranks[::2], strict=True):
            if (at := numeric(name)) is not None:
                low = rank + (at < number) if at <= number else low
                high = min(high, rank + (at == number)) if at >= number else high
        return range(low, high)

    def magnitude(self, rank: int) -> Magnitude:
        """Returns the magnitude at `rank`."""
        place = rank - self.ranks.start
        return Magnitude(self.landmarks[place // 2], self.landmarks[(place + 1) // 2])

    def declared_magnitude(self, rank: int) -> Magnitude:
        """Returns the magnitude at `rank`, widened to the nearest declared landmarks."""
        place = rank - self.ranks.start
        below, above = self.landmarks[place // 2 :: -1], self.landmarks[(place + 1) // 2 :]
        return Magnitude(
            next(name for name in below if name not in self.discovered),
            next(name for name in above if name not in self.discovered),
        )

    def infinite(self, rank: int) -> int:
        """Returns the sign of the magnitude at `rank` if it is infinite, and otherwise 0."""
        at_top = rank == self.ranks[-1] and self.landmarks[-1] == "inf"
        return at_top - (rank == self.ranks[0] and self.landmarks[0] == "-inf")

    def level(self, rank: int, direction: int) -> Level:
        """Returns the value with this `rank` and `direction`."""
        return Level(rank, direction, self.infinite(rank))

    def split(self, rank: int, name: str) -> "Space":
        """Returns this space with the landmark `name` discovered inside the interval at `rank`."""
        place = (rank - self.ranks.start + 1) // 2
        landmarks = (*self.landmarks[:place], name, *self.landmarks[place:])
        return Space(landmarks, self.discovered | {name})

    def as_declared(self) -> "Space":
        """Returns this space without its discovered landmarks."""
        return Space(tuple(name for name in self.landmarks if name not in self.discovered))

    def __str__(self) -> str:
        return " ".join(self.landmarks)


@dataclass(frozen=True)
class PartialValue:
    """What is known of a value: a landmark or an open range, a direction, both or neither."""

    magnitude: Magnitude | None = None
    direction: Direction | None = None

    @classmethod
    def read(cls, given: object) -> "PartialValue":
        """Read ``"FULL"``, ``"0..FULL"``, ``"0 inc"``, ``"inc"``, or ``"?"`` for unknown."""
        if isinstance(given, PartialValue):
            return given
        words = str(given).replace(",", " ").split()
        direction = next((name for name in DIRECTIONS.values() if words[-1:] == [name]), None)
        if direction:
            words.pop()
        if words == ["?"] or (direction and not words):
            return cls(None, direction)
        ends = words[0].split("..") if len(words) == 1 else []
        if len(ends) not in (1, 2) or not all(_LANDMARK.fullmatch(end) for end in ends):
            raise QualitativeError(
                f'"{given}" is not a value. Write a landmark ("FULL") or a range ("0..FULL"), '
                'and a direction if it is known ("0 inc").'
            )
        return cls(Magnitude(ends[0], ends[-1]), direction)

    def levels(self, space: Space, owner: str) -> tuple[Level, ...]:
        """Every finite value in ``space`` that agrees with what is known."""
        ranks = space.ranks
        if self.magnitude and self.magnitude.is_landmark:
            ranks = space.ranks_at(self.magnitude.low, owner)
        elif self.magnitude:
            low = space.rank(self.magnitude.low, owner)
            ranks = range(low + 1, space.rank(self.magnitude.high, owner))
        levels = tuple(
            Level(rank, direction, 0)
            for rank in ranks
            for direction, name in DIRECTIONS.items()
            if self.direction in (None, name) and not space.infinite(rank)
        )
        if not levels:
            raise QualitativeError(
                f'"{owner}" cannot be {self}: that holds no finite value of its space, {space}.'
            )
        return levels

    def __str__(self) -> str:
        return " ".join(str(part) for part in (self.magnitude, self.direction) if part) or "?"

    def __repr__(self) -> str:
        return f"<PartialValue {self}>"
