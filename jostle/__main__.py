"""`python -m jostle` is the `jostle` command."""

from jostle.pipeline.cli import main

if __name__ == "__main__":
    main()
