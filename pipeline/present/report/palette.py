"""The colour of each cluster, for figures and tables alike."""

# Okabe and Ito's eight colours for colour-blind readers, and two dark ones that stay apart from
# them. Yellow is faint on white, so it comes last.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#661100", "#000000", "#f0e442"),
)
NOISE_COLOUR = "#c4c4c4"


def colour(place: int) -> str:
    """The colour of the cluster at that place in the reference, which is the same in every set."""
    return COLOURS[place % len(COLOURS)]
