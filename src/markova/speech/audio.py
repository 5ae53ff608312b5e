"""From a recording of any format, rate and channel count to its power in mel bands."""

from os import PathLike
from typing import Any

import numpy as np

from markova.data.arrays import Array, as_count, untensored
from markova.data.errors import InputError, extra, quoted
from markova.data.files import as_path

RATE = 8000  # the telephone band, which every recording has
FRAME = 0.01  # seconds from one frame to the next
BANDS = 24
LOWEST, HIGHEST = 60, 3750  # hertz; above these, resamplers and codecs differ
MOST_SECONDS = 4 * 3600

_LEAST_RATE = 4000
_MOST_CHANNELS = 1024  # as in libsndfile
_BLOCK = 2**18


def listed_recordings(recordings: Any) -> tuple[list[Any], bool]:
    """The recordings as a list, and whether one was given alone. Each is a path or (samples, rate)."""
    pair = (
        isinstance(recordings, tuple)
        and len(recordings) == 2
        and isinstance(recordings[1], int | float | np.number)
    )
    if pair or isinstance(recordings, str | PathLike) or not np.iterable(recordings):
        return [recordings], True
    return list(recordings), False


def name_of(recording: Any, number: int) -> str:
    """What a message calls a recording."""
    return str(recording) if isinstance(recording, str | PathLike) else f"recording {number}"


def spectrum(recording: Any, number: int = 0) -> Array:
    """The power in each band of each frame: (frames, bands). Frame t is centred on (t + 1/2) * FRAME."""
    name = name_of(recording, number)
    samples, rate = (
        _decoded(recording, name) if isinstance(recording, str | PathLike) else _given(recording, name)
    )
    if rate < _LEAST_RATE:
        raise InputError(f"{name} has {rate:,} samples a second, and speech needs {_LEAST_RATE:,} or more.")
    if not np.isfinite(samples).all():
        raise InputError(f"{name} has samples that are not finite numbers.")
    if len(samples) < 3 * FRAME * rate or samples.min() == samples.max():
        return np.zeros((round(len(samples) / rate / FRAME), BANDS), np.float32)
    samples = samples - samples.mean()
    samples = (samples / np.abs(samples).max()).astype(np.float32)
    return bands_of(samples if rate == RATE else extra("soxr", "speech").resample(samples, rate, RATE))


def bands_of(samples: Array) -> Array:
    """Kaldi's mel filter bank, on samples at `RATE`."""
    kaldi = extra("kaldi_native_fbank", "speech")
    options = kaldi.FbankOptions()
    options.use_log_fbank = False
    framing, bank = options.frame_opts, options.mel_opts
    framing.samp_freq, framing.dither, framing.snip_edges = RATE, 0, False
    bank.num_bins, bank.low_freq, bank.high_freq = BANDS, LOWEST, HIGHEST
    stream = kaldi.OnlineFbank(options)
    for at in range(0, len(samples), _BLOCK):
        stream.accept_waveform(RATE, samples[at : at + _BLOCK].tolist())
    stream.input_finished()
    return np.array([stream.get_frame(frame) for frame in range(stream.num_frames_ready)], np.float32)


def _decoded(source: Any, name: str) -> tuple[Array, int]:
    soundfile, path = extra("soundfile", "speech"), as_path(source)
    try:
        with path.open("rb") as raw, soundfile.SoundFile(raw.fileno(), closefd=False) as file:
            _check_length(file.frames, file.samplerate, name)
            blocks = [np.empty((0, file.channels), np.float32)]
            while len(block := file.read(_BLOCK, "float32", always_2d=True)):
                blocks.append(block)
            return _mixed(np.concatenate(blocks)), file.samplerate
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".") if path.stat().st_size else "it is empty"
        raise InputError(
            f"Cannot read {name} as audio: {cause}. WAV, FLAC, Ogg, MP3 and AIFF are read."
        ) from None


def _given(recording: Any, name: str) -> tuple[Array, int]:
    if not isinstance(recording, tuple) or len(recording) != 2:
        raise InputError(
            f"A recording is a path or a pair (samples, rate), but {name} is {quoted(recording)}."
        )
    rate = as_count(recording[1], f"The rate of {name}", 1)
    try:
        samples = np.asarray(untensored(recording[0]))
    except ValueError:
        raise InputError(f"The channels of {name} differ in length.") from None
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise InputError(f"The samples of {name} must be numbers, with a column for each channel.")
    if samples.ndim == 2 and 0 < len(samples) <= 64 < samples.shape[1]:
        samples = samples.T  # a row for each channel, as PyTorch and librosa have it
    if samples.ndim == 2 and not 0 < samples.shape[1] <= _MOST_CHANNELS:
        raise InputError(f"The samples of {name} have the shape {samples.shape}: give a column a channel.")
    _check_length(len(samples), rate, name)
    return (samples.astype(float) if samples.ndim == 1 else _mixed(samples.astype(float))), rate


def _mixed(channels: Array) -> Array:
    """The mean of the channels. One that is wired the other way round is turned, or it would cancel."""
    if channels.shape[1] == 1:
        return channels[:, 0]
    with np.errstate(invalid="ignore", over="ignore"):  # what is not finite is refused afterwards
        products = channels.T @ channels
        return channels @ np.where(products[products.diagonal().argmax()] < 0, -1, 1).astype(channels.dtype)


def _check_length(samples: int, rate: int, name: str) -> None:
    if samples > MOST_SECONDS * rate:
        raise InputError(f"{name} is over {MOST_SECONDS // 3600} hours long, or its header is damaged.")
