"""Excitation signals for designing experiments.

Each generator is called as ``generator(n, low, high, seed=...)`` and returns `n` samples between
`low` and `high`. A seed is a whole number or a NumPy generator; the same seed, the same signal.
"""

from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data.limits import MAX_VALUES
from sysid_workbench.errors import WorkbenchError

Seed = int | np.random.Generator


def prbs(n: int, low: float = -1.0, high: float = 1.0, *, hold: int = 1, seed: Seed = 0) -> Array:
    """A maximum-length pseudo-random binary sequence, with each bit held for `hold` samples.

    The shift register is the shortest that does not repeat within `n` samples, and the seed picks
    its starting state. Two levels suit linear models; use `pulses` for nonlinear ones. Returns
    levels `low` and `high`, shape (samples,). The `seed` picks the start.
    """
    from scipy.signal import max_len_seq

    _check(n, low, high)
    _check_count("hold", hold)
    n_bits = -(-int(n) // int(hold))
    register = max(n_bits.bit_length(), 2)
    state = random_generator(seed).integers(1, 2**register) >> np.arange(register) & 1
    bits, _ = max_len_seq(register, state, length=n_bits)
    return np.where(bits[np.arange(n) // hold], float(high), float(low))


def pulses(
    n: int,
    low: float = 0.0,
    high: float = 1.0,
    *,
    width: tuple[int, int] = (5, 20),
    seed: Seed = 0,
) -> Array:
    """Returns `n` samples, shape (n,), of pulses from `low` to `high`, drawn from the `seed`.

    Their heights are uniform, and `width` gives the least and the most samples that one lasts.
    """
    _check(n, low, high)
    shortest, longest = _pair("width", width)
    _check_count("The shortest width", shortest)
    _check_count("The longest width", longest, least=int(shortest))
    rng = random_generator(seed)
    ends = np.cumsum(rng.integers(int(shortest), int(longest) + 1, n // int(shortest) + 1))
    heights = rng.uniform(low, high, len(ends))
    return heights[np.searchsorted(ends, np.arange(n), side="right")]


def multisine(
    n: int,
    low: float = -1.0,
    high: float = 1.0,
    *,
    band: tuple[float, float] = (0.0, 0.1),
    periods: int = 1,
    odd: bool = False,
    low_crest: bool = False,
    seed: Seed = 0,
) -> Array:
    """So many `periods` of equal sines with random phases, on every harmonic within `band`.

    `band` is in cycles per sample, so that 0.5 is the Nyquist frequency. With `odd`, only the odd
    harmonics are driven, so that even nonlinearities show on the others. With `low_crest`, the
    phases are improved to put more power between the same peaks. Returns `n` samples, shape (n,),
    from `low` to `high`. The `seed` draws the phases.
    """
    _check(n, low, high)
    wave = _sines(
        n, (0, 1), random_generator(seed), band=band, periods=periods, odd=odd, low_crest=low_crest
    )
    return np.asarray(np.interp(wave, [wave.min(), wave.max()], [low, high]))


def noisy_sine(
    n: int,
    low: float = -1.0,
    high: float = 1.0,
    *,
    period: float = 100.0,
    noise: float = 0.5,
    seed: Seed = 0,
) -> Array:
    """A sine of `period` samples plus uniform noise, which takes the share `noise` of the range.

    Returns `n` samples, shape (n,), from `low` to `high`. The `seed` draws the noise.
    """
    _check(n, low, high)
    if not 2 < period < np.inf:
        raise WorkbenchError(f"period must be above 2 samples, not {period}.")
    if not 0 <= noise <= 1:
        raise WorkbenchError(f"noise must be a share from 0 to 1, not {noise}.")
    wave = (1 - noise) * np.sin(2 * np.pi * np.arange(n) / period)
    wave += noise * random_generator(seed).uniform(-1, 1, n)
    return np.asarray(np.interp(wave, [-1, 1], [low, high]))


GENERATORS: dict[str, Callable[..., Array]] = {
    generator.__name__: generator for generator in (pulses, prbs, multisine, noisy_sine)
}
"""Every generator, by name."""


def uncorrelated(
    n: int,
    ranges: Sequence[tuple[float, float]],
    signal: str = "pulses",
    *,
    draws: int = 100,
    seed: Seed = 0,
    **settings: Any,
) -> Array:
    """Returns `n` samples of a `signal` for each pair (low, high) in `ranges`; shape (n, inputs).

    Multisines take turns at the harmonics, so they are uncorrelated at every lag. Any other signal
    is the least correlated of up to so many `draws` from the `seed`. `settings` go to the
    generator.
    """
    if signal not in GENERATORS:
        raise WorkbenchError(f'No signal is named "{signal}". Known: {", ".join(GENERATORS)}.')
    if np.ndim(ranges) != 2 or np.shape(ranges)[1] != 2:
        raise WorkbenchError(f"ranges must hold a pair (low, high) for each input, not {ranges!r}.")
    _check_count("draws", draws)
    rng, columns = random_generator(seed), list[Array]()
    for j, (low, high) in enumerate(ranges):
        _check(n, low, high)
        if signal == "multisine":
            wave = _sines(n, (j, len(ranges)), rng, **settings)
            columns.append(np.interp(wave, [wave.min(), wave.max()], [low, high]))
        else:
            count = int(np.clip(2_000_000 // n, 1, draws)) if columns else 1
            drawn = (GENERATORS[signal](n, low, high, seed=rng, **settings) for _ in range(count))
            columns.append(_least_correlated(drawn, columns) if count > 1 else next(drawn))
    return np.column_stack(columns)


def _least_correlated(candidates: Iterable[Array], others: Sequence[Array]) -> Array:
    """By the largest cross-correlation with any other, at lags up to a twentieth of the length."""
    from scipy.fft import next_fast_len

    reach = len(others[0]) // 20
    size = next_fast_len(len(others[0]) + reach, real=True)

    def spectrum(x: Array) -> Any:
        return np.fft.rfft((x - x.mean()) / (x.std() or 1), size)

    spectra, lags = [spectrum(x).conj() for x in others], np.arange(-reach, reach + 1)
    best, least = others[0], np.inf
    for candidate in candidates:
        own, largest = spectrum(candidate), 0.0
        for other in spectra:
            largest = max(largest, np.abs(np.fft.irfft(own * other, size)[lags]).max())
            if largest >= least:
                break
        else:
            best, least = candidate, largest
    return best


def _sines(
    n: int,
    turn: tuple[int, int],
    rng: np.random.Generator,
    *,
    band: tuple[float, float] = (0.0, 0.1),
    periods: int = 1,
    odd: bool = False,
    low_crest: bool = False,
) -> Array:
    """Of the harmonics in the band, it takes the first of the `turn`, and then every so many."""
    slowest, fastest = _pair("band", band)
    if not 0 <= slowest <= fastest <= 0.5:
        raise WorkbenchError(f"band must rise within 0 to 0.5 cycles per sample, not {band}.")
    _check_count("periods", periods)
    if n % periods:
        raise WorkbenchError(f"{n} samples do not make {periods} whole periods.")
    harmonics = np.arange((period := n // periods) // 2 + 1)
    frequency = harmonics / period
    within = (slowest <= frequency) & (frequency <= fastest) & (frequency % 0.5 > 0)
    excited = np.isin(harmonics, harmonics[within & (harmonics % 2 >= odd)][turn[0] :: turn[1]])
    if not excited.any():
        raise WorkbenchError(
            f"No harmonic of {period} samples lies in the band {band}. Widen it, or take more "
            "samples."
        )
    best = wave = np.fft.irfft(
        excited * np.exp(1j * rng.uniform(0, 2 * np.pi, len(frequency))), period
    )
    for share in np.linspace(
        0.7, 0.95, 300 * low_crest
    ):  # Clip the peaks, and keep the new phases.
        clipped = np.clip(wave, share * wave.min(), share * wave.max())
        wave = np.fft.irfft(excited * np.exp(1j * np.angle(np.fft.rfft(clipped))), period)
        best = min(best, wave, key=np.ptp)
    return np.tile(best, periods)


def random_generator(seed: Seed) -> np.random.Generator:
    """Returns the NumPy generator for a `seed`."""
    if not isinstance(seed, np.random.Generator | Integral) or (
        isinstance(seed, Integral) and int(seed) < 0
    ):
        raise WorkbenchError(f"seed must be a whole number from 0 up, not {seed!r}.")
    return np.random.default_rng(seed)


def _check(n: int, low: float, high: float) -> None:
    _check_count("The number of samples", n)
    if not -np.inf < low < high < np.inf:
        raise WorkbenchError(f"low must be below high, and both finite, not {low} and {high}.")


def _check_count(label: str, value: float, least: int = 1) -> None:
    if not isinstance(value, Integral) or not least <= value <= MAX_VALUES:
        raise WorkbenchError(
            f"{label} must be a whole number from {least} to {MAX_VALUES:,}, not {value!r}."
        )


def _pair(label: str, value: tuple[float, float]) -> tuple[float, float]:
    if np.shape(value) != (2,):
        raise WorkbenchError(f"{label} must be a pair (smallest, largest), not {value!r}.")
    return value
