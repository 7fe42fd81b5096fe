"""How much data is accepted. A shape is checked before the memory for it is taken."""

MOST_CHANNELS = 1_024
MOST_VALUES = 2_000_000_000


def check_size(n_samples: int, n_channels: int, name: str = "The data") -> None:
    shape = f"{name} has {n_samples:,} sample(s) of {n_channels:,} channels"
    if n_channels > MOST_CHANNELS:
        remedy = "Is it transposed? Rows must be samples." if n_samples < n_channels else ""
        raise ValueError(f"{shape}, and the limit is {MOST_CHANNELS:,} channels. {remedy}".strip())
    if n_samples * n_channels > MOST_VALUES:
        raise ValueError(
            f"{shape}, and the limit is {MOST_VALUES:,} values. Cut it short or downsample it."
        )
