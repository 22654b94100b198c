"""The colour of each cluster, for figures and tables alike."""

# Okabe and Ito's six darker hues, then four that stay apart from them for colour-blind readers.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#e0d030", "#661100", "#222222"),
)
NOISE_COLOUR = "#c4c4c4"


def colour(place: int) -> str:
    """The colour of the cluster at that place in the reference, which is the same in every set."""
    return COLOURS[place % len(COLOURS)]
